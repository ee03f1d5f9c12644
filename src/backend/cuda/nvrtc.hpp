// Turns CUDA source into code for one GPU. It needs neither a GPU nor a driver.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace shardwise::backend::cuda {

struct NvrtcFacts {
  std::optional<int> version;
  std::string path;
  std::vector<int> capabilities;  ///< Ascending.
  std::string failure;            ///< Why NVRTC cannot be used; empty if it can.
};
const NvrtcFacts& nvrtc_facts();

/// Why that NVRTC is missing, or of no use with this driver and its GPUs; empty if it is of use.
std::string why_unfit(const NvrtcFacts& facts);

/// The file names of a library in the major versions of CUDA that can serve this driver and its
/// GPUs. That of NVRTC, which was chosen by the same rule, comes first. The library's own number is
/// `behind` less than CUDA's.
std::vector<std::string> fitting_files(const char* library, int behind);

struct Source {
  std::string file_name;  ///< What the compiler's messages call it.
  std::string text;
  std::vector<std::string> options;
};

struct Binary {
  std::string image;  ///< What the driver loads.
  std::string ptx;    ///< Only if asked for.
  std::string log;
};

enum class KeepPtx : bool { no, yes };

/// Machine code for the GPU itself ("sm_90") where NVRTC knows it, since PTX newer than the driver
/// does not load. Otherwise PTX for the nearest older GPU ("compute_90"), or nothing.
std::optional<std::string> target_for(int capability, std::span<const int> known);

/// Throws ArgumentError, with the compiler's messages, for a fault in the text or the options.
Binary compile(const Source& source, int capability, KeepPtx keep_ptx = KeepPtx::no);

/// The option that lets NVRTC find cuda_fp16.h and its kin, for each folder that has them.
std::vector<std::string> toolkit_include_options();

}  // namespace shardwise::backend::cuda
