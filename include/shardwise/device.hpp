// The CPU and the GPUs, and which of them new arrays go to.
//
// Each rank has one GPU, which the Runtime binds. `x.to(device)` moves an array, between two GPUs
// by peer access where they have it. A collective call on an array that is on another GPU than the
// rank's own copies it there and back.
#pragma once

#include <cstddef>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <shardwise/export.hpp>

namespace shardwise {

/// The kind of a device.
enum class Platform : int { cpu, gpu };

/// A `cudaStream_t`; null is CUDA's legacy default stream.
struct Stream {
  void* native = nullptr;
};

/// The host, or one of the GPUs that this process can see. Every call is Local.
class SHARDWISE_API Device {
 public:
  /// The host.
  static constexpr Device cpu() { return {Platform::cpu, 0}; }
  /// The GPU bound to this rank. Throws DeviceError, with the reason, if there is none.
  static Device gpu();
  /// The GPU of that CUDA ordinal. Throws DeviceError if it is not visible.
  static Device gpu(int id);
  /// Reads "cpu", "gpu", "cuda", "gpu:N" or "cuda:N". Throws ArgumentError for other text.
  static Device parse(std::string_view text);

  /// A GPU's CUDA ordinal, or 0 for the CPU.
  int id() const { return id_; }
  /// Whether this is the CPU or a GPU.
  Platform platform() const { return platform_; }
  /// The model's name, such as "NVIDIA H100 80GB HBM3".
  std::string kind() const;
  /// A GPU's UUID. It is empty for the CPU.
  std::string uuid() const;
  /// A GPU's address on the PCI bus. It is empty for the CPU.
  std::string pci_address() const;
  /// All its memory, in bytes.
  std::size_t memory() const;
  /// The stream on which Shardwise queues its work.
  Stream stream() const;
  /// Waits for the work queued so far. Deferred work is not queued until `evaluate`.
  void synchronize() const;
  /// Gives the memory that Shardwise keeps for reuse back to the system.
  void release_unused_memory() const;

  /// Whether both have the same platform and ordinal.
  friend bool operator==(const Device&, const Device&) = default;

 private:
  constexpr Device(Platform platform, int id) : platform_(platform), id_(id) {}

  Platform platform_;
  int id_;
};
/// Prints "cpu" or "gpu:N".
SHARDWISE_API std::ostream& operator<<(std::ostream& out, const Device& device);

/// The devices that this process sees, of the platform that the Runtime chose.
SHARDWISE_API std::vector<Device> devices();
/// The visible devices of a platform, whichever was chosen. The list is empty if there are none.
SHARDWISE_API std::vector<Device> devices(Platform platform);
/// `devices().size()`.
SHARDWISE_API int device_count();
/// The platform that the Runtime chose.
SHARDWISE_API Platform default_backend();
/// Where this thread's new arrays go.
SHARDWISE_API Device default_device();

/// Sets this thread's default device while it lives.
class SHARDWISE_API DefaultDevice {
 public:
  /// Sends this thread's new arrays to `device`.
  [[nodiscard]] explicit DefaultDevice(Device device);
  DefaultDevice(const DefaultDevice&) = delete;
  DefaultDevice& operator=(const DefaultDevice&) = delete;
  /// Puts the earlier default back.
  ~DefaultDevice();

 private:
  std::optional<Device> previous_;
};

}  // namespace shardwise
