// Describing the datasets of an HDF5 file to ParaView and VisIt.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <shardwise/communicator.hpp>

namespace shardwise {

/// Which datasets to show, and where their points lie in space and time.
struct XdmfOptions {
  /// Datasets of one shape, (time, y, x) or (time, z, y, x), such as `append` makes. Empty: all of
  /// the file's datasets that have three or four axes.
  std::vector<std::string> fields = {};
  /// The dataset with the time of each step. The times must rise. Unset, it is "time" if there is
  /// such a dataset, and otherwise the steps are numbered from 0.
  std::optional<std::string> time = {};
  /// The position of the first point, with one number for each axis after the first, in the
  /// datasets' order of axes. Empty stands for zeros.
  std::vector<double> origin = {};
  /// The distances between the points, in the same order. Empty stands for ones.
  std::vector<double> spacing = {};
};

/// Collective. Writes `description`, an XDMF file that shows the fields of the committed HDF5 or
/// netCDF-4 file `data` as a time series on a regular mesh. It refers to the values, so write it
/// again after each commit that adds steps. It replaces only an XDMF file.
///
/// The first axis is always time, so store a single snapshot with an axis of extent 1 in front.
/// Fields that a viewer would misread are an ArgumentError: complex numbers, 16-bit floats, uint64,
/// packed values, compression other than gzip, and names that have a colon or end outside ASCII.
///
/// The result is tested with VTK's reader, which is ParaView's "XDMF Reader". VisIt has not been
/// tried.
SHARDWISE_API void write_xdmf(const Communicator& comm, const std::filesystem::path& data,
                              const std::filesystem::path& description,
                              const XdmfOptions& options = {});

}  // namespace shardwise
