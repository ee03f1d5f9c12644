// Files that all ranks read and write together: HDF5, netCDF, Zarr and NumPy's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <shardwise/array.hpp>
#include <shardwise/communicator.hpp>
#include <shardwise/scalar.hpp>

namespace shardwise {

/// How values travel between the ranks and one file.
struct TransferOptions {
  /// Use collective MPI-IO for contiguous HDF5 datasets. Otherwise each rank works independently.
  /// SHARDWISE_IO_COLLECTIVE=1 turns it on for every file.
  bool collective = false;
  /// MPI-IO hints, such as {"striping_factor", "16"}, for making the file and for collective
  /// transfers. SHARDWISE_IO_HINTS adds those that are not given here.
  std::map<std::string, std::string> hints = {};
  /// The most bytes that a rank moves in one step, and so the size of its few staging buffers.
  /// At most 512 MiB. A chunk is never divided.
  std::optional<std::size_t> slab_bytes = {};
  /// A write returns once it holds the values, which costs at most one copy of them, and a thread
  /// stores them. `commit` waits for that, and throws what has gone wrong.
  bool background = false;
};

struct UpdateOptions {
  /// Change the file itself under a rollback journal, not a copy of it. A commit that finds
  /// the file open in a reader is made by a copy all the same.
  bool in_place = false;
  TransferOptions transfer = {};
};

struct ReadOptions {
  /// Cast to this after reading, as `astype` does. A missing value is a FileError if the dtype has
  /// no NaN.
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};  ///< Unset: the default device.
  /// The axis of the result to split. std::nullopt, or a 0-d result: the whole on every rank.
  std::optional<int> axis = 0;
  std::optional<Partition> partition = {};  ///< Unset: balanced.
  OptionalSelection selection = {};         ///< Only this part is read.
  /// Read a dataset whose external storage names a file outside the HDF5 file's folder. That may be
  /// any file of yours, so set this only for a file that you trust.
  bool allow_external = false;
  /// Whether to give the values that the stored numbers stand for (see Packing), and MATLAB's
  /// shape. Unset: yes for a netCDF variable, a dataset with `_FillValue` or with both
  /// `scale_factor` and `add_offset`, and a MATLAB array.
  std::optional<bool> unpack = {};
  /// The stored axis along which the files of a pattern are joined. Unset: that of the unlimited
  /// dimension, or else the first.
  std::optional<int> join_axis = {};
  /// In place of `axis` and `partition`, for a grid of the file's communicator.
  std::optional<Split> split = {};
  /// Leave the values in the file, which must be open for reading only. Operations then take them a
  /// tile at a time, within the budget SHARDWISE_MEMORY. The array may outlive the File.
  bool streamed = false;
  /// The usual number of values in such a tile. Unset: 2^18 for each of up to 8 threads, or 2^22 on
  /// a GPU; work that is faster in memory is then done there, if it fits.
  std::optional<std::int64_t> tile = {};
};

struct ReadBlockOptions {
  bool allow_external = false;        ///< As in ReadOptions.
  std::optional<bool> unpack = {};    ///< As in ReadOptions.
  std::optional<int> join_axis = {};  ///< As in ReadOptions.
};

/// Describe what a read with these options gives.
struct InfoOptions {
  std::optional<bool> unpack = {};
  std::optional<int> join_axis = {};
};

struct WriteOptions {
  int gzip = 0;  ///< 1 to 9: compress at this level. In HDF5 the bytes are shuffled first.
  /// Cut down to the dataset's extents. Unset: contiguous, or about 1 MiB under compression or a
  /// checksum; in Zarr, about 4 MiB.
  std::optional<Shape> chunks = {};
  bool overwrite = false;  ///< Replace the dataset or link of that name, but no group.
  bool checksum = false;   ///< Store a sum with each chunk; every read checks it.
  /// Store this rank's unsplit array. The other ranks' are not read, and may be `Array()`.
  std::optional<int> root = {};
  /// The names of the axes, as netCDF's dimensions: none, or one for each axis. An empty name makes
  /// a new dimension. A 1-d array with the name of its dimension is that dimension's coordinate.
  std::vector<std::string> dimensions = {};
  int zstd = 0;  ///< 1 to 22: like `gzip`, with Zstandard.
  /// In Zarr, the extents of the box of chunks that share one file: a multiple of `chunks`.
  std::optional<Shape> shards = {};
};

/// All but `axis`, `root` and `packed` take effect only in the call that makes the dataset.
struct AppendOptions {
  int axis = 0;
  int gzip = 0;
  std::optional<Shape> chunks = {};
  bool checksum = false;
  std::optional<int> root = {};  ///< As in WriteOptions.
  /// The array holds numbers as they are to be stored. Without this, a dataset whose reads apply a
  /// scale or an offset is refused.
  bool packed = false;
  std::vector<std::string> dimensions = {};  ///< The one of `axis` is unlimited.
  int zstd = 0;
};

struct CopyAttributesOptions {
  /// Whether the dataset holds the source's stored numbers, and so takes the attributes that unpack
  /// them. Unset: only if it has the source's stored dtype, and unpacking gives another.
  std::optional<bool> packed = {};
};

struct RegionOptions {
  std::optional<int> root = {};  ///< As in WriteOptions.
};

struct TruncateOptions {
  int axis = 0;
};

/// Where one rank's piece lies in a dataset.
struct Block {
  Shape global_shape = {};
  std::vector<std::int64_t> offset = {};
};

/// Text, or a local array.
using Attribute = std::variant<std::string, Array>;

/// netCDF-4 and MATLAB 7.3 files are HDF5.
enum class FileFormat : int { hdf5, npy, netcdf3, npz, zarr };

enum class EntryKind : int {
  group,
  dataset,
  /// A named datatype, a netCDF dimension without a variable, a link that leads nowhere, or an
  /// object that cannot be opened.
  other
};
enum class LinkKind : int { hard, soft, external };
enum class Storage : int { contiguous, compact, chunked, virtual_ };

struct AttributeInfo {
  std::string key = {};
  std::string unreadable = {};  ///< Why File::attribute would refuse it; empty if it would not.
};

/// How a dataset's stored numbers stand for its values, by netCDF's conventions.
struct Packing {
  DType stored = DType::float64;
  DType numbers = DType::float64;   ///< `stored`, or its unsigned form under `_Unsigned`.
  DType unpacked = DType::float64;  ///< Inexact, unless `_Unsigned` is all that applies.
  /// The numbers that mark a missing value: `_FillValue` or netCDF's default, and `missing_value`.
  std::vector<Scalar> missing = {};
  std::optional<Scalar> valid_min = {};  ///< A number below this is missing too.
  std::optional<Scalar> valid_max = {};
  double scale_factor = 1;
  double add_offset = 0;
  /// The dataset's attributes that describe the stored numbers, and not the values.
  std::vector<std::string> attributes = {};

  bool rescales() const { return scale_factor != 1 || add_offset != 0; }
};

/// Matched. `stored * scale_factor + add_offset`, with NaN for a missing value, as deferred
/// elementwise work. Throws ArgumentError unless `stored` has the dtype `packing.stored`.
[[nodiscard]] SHARDWISE_API Array unpack(const Array& stored, const Packing& packing);

/// What a name in a file stands for. Links are followed.
struct EntryInfo {
  std::string name = {};  ///< From the root: "/run/x". Empty in a .npy file.
  EntryKind kind = EntryKind::other;
  LinkKind link = LinkKind::hard;
  std::string link_target = {};  ///< "/path" for a soft link, "file:/path" for an external one.
  /// Why File::read would refuse this dataset, or what an `other` entry is. Otherwise empty.
  std::string unreadable = {};
  /// HDF5 cannot decode the object, or its list of attributes, chunks or (in walk) members.
  bool damaged = false;
  /// Sorted by key, and without those in which the format keeps its dimensions.
  std::vector<AttributeInfo> attributes = {};

  // The rest describes a dataset. Shapes, axes and `dtype` are those that File::read gives.
  Shape shape = {};
  std::optional<DType> dtype = {};  ///< Unset when Shardwise has no dtype for the stored type.
  std::string stored_type = {};     ///< "float32", "big-endian int16", "string", "compound", ...
  Storage storage = Storage::contiguous;
  /// The first axis varies fastest on disk: in some .npy files, and in MATLAB's arrays. It is also
  /// set for the groups of a MATLAB file.
  bool fortran_order = false;
  std::optional<Shape> chunks = {};
  /// Whether a part of a chunk is read without the whole in memory: always without filters, and
  /// for most gzip chunks of over 64 MiB.
  bool divisible_chunks = false;
  std::vector<std::string> filters = {};  ///< In order: "shuffle", "gzip", "fletcher32", "lzf", ...
  int gzip = 0;                           ///< The level; 0 without that filter.
  bool checksum = false;
  std::vector<int> unlimited_axes = {};  ///< The axes that can grow without bound.
  std::int64_t stored_bytes = 0;         ///< What the values take in this file.
  /// The raw files that hold its values, or those of its virtual sources, as absolute paths without
  /// symbolic links. `unreadable` does not say whether they need ReadOptions::allow_external.
  std::vector<std::string> external_files = {};
  std::optional<Packing> packing = {};  ///< Set if File::read unpacks the stored numbers.
  /// The names of the axes: none, or one for each. An axis without a name has an empty one.
  std::vector<std::string> dimensions = {};
  int zstd = 0;  ///< The level; 0 without that filter.
  std::optional<Shape> shards = {};
  std::vector<std::string> fields = {};  ///< Of a table. Each is read as `name['field']`.
  /// The axis along which the files of a pattern are joined. Unset for one file, and for an array
  /// that is the same in all of them.
  std::optional<int> join_axis = {};
};

class File;
namespace detail {
/// Like File::create, but it starts as a copy of rank 0's `seed`, which has the format of `path`.
SHARDWISE_API File create_from(const Communicator& comm, const std::filesystem::path& path,
                               const std::filesystem::path& seed);
}  // namespace detail

/// An HDF5, netCDF or MATLAB 7.3 file, a Zarr store, or a NumPy .npy or .npz file.
///
/// Every call is Collective unless it says otherwise, and leaves no MPI-IO handle open. A name is
/// a path in the file, with or without the leading slash; writing makes the groups on the way.
/// `name['mass']` is a field of a table. A .npy file holds one array, whose name is empty, and no
/// groups, chunks or attributes. A file is read as what its first bytes say. A path that ends in
/// ".npy", ".nc" or ".zarr" is written as .npy, netCDF-4 or Zarr 3, and any other as HDF5.
///
/// Changes are seen by this File at once, and by others after commit(). A refused call (a bad
/// argument, a name that exists) changes nothing. A failure of the storage, such as a full disk,
/// throws FileError and drops all uncommitted changes, and then the File accepts no more.
class SHARDWISE_API File {
 public:
  /// For reading. First rolls back an in-place update that was cut short. A path with wildcards
  /// that no file has stands for the files that match: each array is theirs joined along an axis.
  static File open(const Communicator& comm, const std::filesystem::path& path,
                   const TransferOptions& options = {});
  /// An empty file that replaces `path` at commit(). Throws FileError while another writer has
  /// uncommitted changes to it.
  static File create(const Communicator& comm, const std::filesystem::path& path,
                     const TransferOptions& options = {});
  /// Like create(), but keeps what the file holds, if there is one.
  static File update(const Communicator& comm, const std::filesystem::path& path,
                     const UpdateOptions& options = {});
  File(File&&) noexcept;
  File& operator=(File&&) & noexcept;
  /// Local. Drops uncommitted changes, with a warning unless an exception is on its way.
  ~File();

  /// Local.
  FileFormat format() const;
  /// Local. The ranks that opened it.
  Communicator communicator() const;

  // ---- Looking

  /// True for a group, a dataset or a link of that name.
  bool contains(std::string_view name) const;
  /// The names of a group's members, sorted, without the group's own.
  std::vector<std::string> list(std::string_view group = "/") const;
  /// Throws FileError only when nothing has that name.
  EntryInfo info(std::string_view name, const InfoOptions& options = {}) const;
  /// `name` and everything under it, depth first and sorted. A group that is reached by a soft or
  /// external link, or for the second time, is reported but not entered.
  std::vector<EntryInfo> walk(std::string_view name = "/", const InfoOptions& options = {}) const;
  /// A number or numbers, as a local array on the CPU, or text. Several strings come one a line.
  Attribute attribute(std::string_view name, std::string_view key) const;

  /// The lengths of the dimensions that an array in `group` can name.
  std::map<std::string, std::int64_t> dimensions(std::string_view group = "/") const;

  // ---- Reading

  /// The values as the format's own readers give them, split as `options` says.
  Array read(std::string_view name, const ReadOptions& options = {}) const;
  /// The whole piece that `rank` gave to write_per_rank(), as a per-rank array. Each caller may
  /// name another rank. `options.axis` does not apply.
  Array read_per_rank(std::string_view name, int rank, const ReadOptions& options = {}) const;
  /// Fills the unsplit `piece`, which keeps its shape, dtype and device, from `block.offset` on.
  /// Blocks may overlap (ghost cells) and need not cover the dataset.
  void read_block(std::string_view name, Array& piece, const Block& block,
                  const ReadBlockOptions& options = {}) const;

  // ---- Writing

  /// Stores a split or local array as one dataset. Here, and in append() and write_region(), a
  /// local array that differs between the ranks is a CollectiveError, unless `root` names one.
  void write(std::string_view name, const Array& x, const WriteOptions& options = {}) &;
  /// Stores each rank's own elements, of any shape and dtype, as `name`/RANK.
  void write_per_rank(std::string_view name, const Array& x, const WriteOptions& options = {}) &;
  /// Stores one dataset from each rank's unsplit block of it. Throws ArgumentError if the blocks
  /// overlap or leave a gap.
  void write_block(std::string_view name, const Array& piece, const Block& block,
                   const WriteOptions& options = {}) &;
  /// Adds `x` at the end of an axis, making the dataset if there is none. `x` has the dataset's
  /// dtype and its extents on the other axes.
  void append(std::string_view name, const Array& x, const AppendOptions& options = {}) &;
  /// Shortens an axis of a chunked dataset, such as append() makes, to its first `extent` entries.
  void truncate(std::string_view name, std::int64_t extent, const TruncateOptions& options = {}) &;

  /// Makes a dataset for write_region() to fill piece by piece. commit() throws ArgumentError
  /// until every element has been written.
  void declare(std::string_view name, const Shape& shape, DType dtype,
               const WriteOptions& options = {}) &;
  /// Stores a split or local array of the declared dtype and number of axes from `offset` on.
  /// Regions may come in any order but not overlap. The fastest are whole chunks, or without
  /// chunks whole rows of the leading axes.
  void write_region(std::string_view name, const Array& x, const std::vector<std::int64_t>& offset,
                    const RegionOptions& options = {}) &;

  /// Makes a group, unless it is there.
  void create_group(std::string_view name) &;
  /// Removes a dataset, a link, or a group with all that it holds.
  void remove(std::string_view name) &;
  /// Sets or replaces an attribute of a dataset or group. All ranks give the same value.
  void set_attribute(std::string_view name, std::string_view key, const Attribute& value) &;
  /// Gives `name` the attributes of `source_name` in `source`, with their stored types, except
  /// those in `except`. Returns the keys that are left out because they point into `source`, or
  /// would make `name` read as other values than it was given.
  std::vector<std::string> copy_attributes(std::string_view name, const File& source,
                                           std::string_view source_name,
                                           const std::vector<std::string>& except = {},
                                           const CopyAttributesOptions& options = {}) &;

  /// Makes all changes so far durable, at one stroke. More changes and commits may follow.
  void commit() &;
  /// Local. Drops uncommitted changes without a warning. The File then accepts no more calls.
  void discard() & noexcept;
  /// Local, and safe in a signal handler that is about to end the process. Removes the temporaries
  /// and locks of all its Files. The journal of an in-place update stays, for the next to open it.
  static void abandon_all() noexcept;

 private:
  friend SHARDWISE_API void save(const Communicator&, const std::filesystem::path&,
                                 std::string_view, const Array&, const WriteOptions&);
  friend SHARDWISE_API Array load(const Communicator&, const std::filesystem::path&,
                                  std::string_view, const ReadOptions&);
  friend File detail::create_from(const Communicator&, const std::filesystem::path&,
                                  const std::filesystem::path&);
  struct Impl;
  explicit File(std::unique_ptr<Impl> impl);
  Impl& impl() const;
  std::unique_ptr<Impl> impl_;
};

/// Collective. The files that rank 0 finds for a path with the shell's wildcards, in natural order.
/// It is the path alone if that exists, or if nothing matches.
SHARDWISE_API std::vector<std::string> expand_pattern(const Communicator& comm,
                                                      const std::filesystem::path& pattern);
/// Local. The indices that sort `names` with numbers taken by value: t2 before t10, and t0.25
/// before t0.5. Where 1.9 stands beside 1.10, the digits after the point are a number of their own.
SHARDWISE_API std::vector<std::size_t> natural_order(const std::vector<std::string>& names);

/// Local. Whether two values of the attribute `units` or `calendar` are known to mean the same. An
/// empty one stands for an attribute that is absent.
SHARDWISE_API bool mean_the_same(std::string_view key, std::string_view a, std::string_view b);

/// Collective. File::update, write and commit in one call. A .npy path takes an empty name.
SHARDWISE_API void save(const Communicator& comm, const std::filesystem::path& path,
                        std::string_view name, const Array& x, const WriteOptions& options = {});
/// Collective. File::open and read in one call. A .npy path takes an empty name.
SHARDWISE_API Array load(const Communicator& comm, const std::filesystem::path& path,
                         std::string_view name, const ReadOptions& options = {});

}  // namespace shardwise
