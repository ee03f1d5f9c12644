// HDF5's identifiers and error codes, in C++'s terms.
#pragma once

#include <hdf5.h>

#include <array>
#include <exception>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <shardwise/error.hpp>

#include "core/dims.hpp"

namespace shardwise::io {

/// HDF5's own words, which name no file.
class Hdf5Error : public FileError {
 public:
  using FileError::FileError;
};

[[noreturn]] void throw_hdf5_error();
/// For a callback that HDF5 runs: the next throw_hdf5_error() throws this, the true cause.
void keep_cause(std::exception_ptr cause) noexcept;

/// Throws the kept cause, if there is one. HDF5 passes over the failure of an optional filter.
void throw_kept_cause();

template <class Status>
Status checked(Status status) {
  if (status < 0) throw_hdf5_error();
  return status;
}

class Id {
 public:
  Id() = default;
  /// Takes over the result of an HDF5 call, and throws if that failed.
  explicit Id(hid_t id) : id_(checked(id)) {}
  Id(Id&& other) noexcept : id_(other.release()) {}
  Id& operator=(Id&& other) noexcept {
    Id old(std::move(other));
    std::swap(id_, old.id_);
    return *this;
  }
  ~Id() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }
  bool is_open() const { return id_ >= 0; }
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

/// Keeps HDF5 from printing its errors, and then gives the caller's program its own setting back.
class QuietHdf5 {
 public:
  QuietHdf5();
  QuietHdf5(const QuietHdf5&) = delete;
  QuietHdf5& operator=(const QuietHdf5&) = delete;
  ~QuietHdf5();

 private:
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
  bool changed_;
};

inline std::vector<hsize_t> to_sizes(const core::Dims& dims) { return {dims.begin(), dims.end()}; }
/// A scalar one for no extents.
Id make_space(const core::Dims& extents);
/// Throws FileError if they are more than an array can have.
core::Dims extents_of(hid_t space);

core::Dims shape_of_dataset(hid_t dataset);
/// The most that each axis may grow to, or H5S_UNLIMITED.
std::vector<hsize_t> limits_of(hid_t space);
bool is_unlimited(hid_t dataset, int axis);
/// From the creation properties of a chunked dataset.
core::Dims chunk_extents_of(hid_t creation);

/// These two are about the file that holds the object.
std::string file_name_of(hid_t object);
bool has_user_block(hid_t object);

/// Tells open objects apart, whatever names they were reached by.
struct Identity {
  unsigned long file = 0;
  std::array<std::uint64_t, 2> address = {};
  friend bool operator==(const Identity&, const Identity&) = default;
  friend bool operator<(const Identity& a, const Identity& b) {
    return std::tie(a.file, a.address) < std::tie(b.file, b.address);
  }
};

// HDF5 1.12 changed the calls behind these two, so CMake chooses the file that has them.
Identity identity_of(hid_t object);
/// Frees what HDF5 allocated within `elements` when it read them.
void free_variable_lengths(hid_t type, hid_t space, void* elements);

/// The result of a call that fills a buffer and, given none, returns the length.
template <class Getter>
std::string fetch_text(Getter getter) {
  std::string text(checked(getter(nullptr, 0)), '\0');
  checked(getter(text.data(), text.size() + 1));
  return text;
}

}  // namespace shardwise::io
