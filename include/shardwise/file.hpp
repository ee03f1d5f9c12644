// Files that all ranks read and write together: HDF5, netCDF, Zarr and NumPy's.
//
// `load` and `save` move one array, and a `File` does the rest. The manual's pages on files and
// formats introduce them. The rules of each format follow here, and each call gives its own.
//
// ## Formats
//
// A file is read as what its first bytes say. A path that ends in `.npy`, in `.nc` or `.nc4`, or in
// `.zarr` is written as .npy, netCDF-4 or Zarr 3, and any other as HDF5. A new file may not have a
// name that promises another format, such as `.png`, `.csv`, `.npz` or `.mat`.
//
// Strings, references, long doubles, pickled objects and truncated files are refused with the
// cause. For CSV, HDF4 and older MATLAB files, the error names the format and a command that
// converts it.
//
// ## HDF5
//
// - Integers, floats, float16, and h5py's bool and complex are read in either byte order. An enum
//   or a bit field reads as its integers.
// - Storage may be contiguous, compact, chunked or filtered. Parts that were never written read as
//   the fill value, or as 0 where there is none, as in h5py.
// - A filter other than HDF5's own, LZF, Blosc, zstd, LZ4 and bitshuffle needs its plugin in
//   `HDF5_PLUGIN_PATH`. Such filters, fields of tables and virtual datasets are decoded on one
//   thread.
// - Soft links, external links and virtual datasets are followed. A source that is missing, cannot
//   be opened or does not fit its mapping is an error that names it, and never reads as fill
//   values. A rank keeps its sources open, so `ulimit -n` must exceed their number.
// - With external storage, a raw file that is missing or too short is an error. As in HDF5, a
//   relative name starts from the current folder, or from `HDF5_EXTFILE_PREFIX`.
// - Null dataspaces, and formats newer than the HDF5 in use, are refused.
//
// Files are written in the 1.8 format, with h5py's conventions: bool is its enum, and complex is a
// compound of `r` and `i`. bfloat16 is a 16-bit float type with 8 exponent bits, which h5py reads
// with `dataset.astype("f4")`; no other format holds it. Text attributes have a fixed length, so
// h5py gives them as `bytes`.
//
// ## netCDF
//
// `Packing` says how a variable's stored numbers become values, and `WriteOptions::dimensions` how
// axes are named. An update of any netCDF-4 file leaves a valid one, which netCDF-C can change.
//
// - A dimension that has no variable is not an array. Neither it nor the attributes that keep the
//   dimensions are listed.
// - A variable with fewer records than the longest on its unlimited dimension is padded with
//   missing values. For that, integers wider than a byte become floats.
// - bool and complex are written as named types, and xarray reads complex with `auto_complex=True`.
//   float16 is refused.
//
// ## Zarr
//
// - The codecs are gzip, zlib, zstd, Blosc, LZ4, shuffle, CRC-32C, Fletcher-32, transpose and one
//   level of shards. Any other is refused by name.
// - `Packing` applies to an array that has names for its dimensions, or `_FillValue`. In any other
//   array the fill value is a value like the rest.
// - A number among the attributes is an int64 or a float64, so a packed array reads as float64. An
//   attribute that is neither text nor numbers comes as its JSON.
// - With an empty name, the store is that one array. A folder within a store can be read by itself,
//   but is written through the store.
// - A store of Zarr 2 can be replaced but not updated. A folder that is not a store is never
//   replaced.
// - Each chunk, or each shard, is written by one rank, which holds it in memory.
// - A commit puts a new folder in the old one's place, and refreshes consolidated metadata if the
//   store has any. It is refused while `append` or `truncate` has left a dimension with two
//   lengths.
// - An update starts from hard links to the old files, whether or not it is in place, so each
//   commit costs a call for every file in the store.
// - A `File` that is reading a store when it is replaced gets an error from its next call.
//   streaming.hpp says when a streamed array keeps the old contents.
//
// ## NumPy's files and tables
//
// A .npy file of version 1.0 to 3.0 is read, in C or Fortran order. It holds one array, whose name
// is empty, and no groups, chunks or attributes.
//
// The arrays of a .npz file have NumPy's names. A compressed array is a single stream, which each
// rank inflates up to its own part. If it is read out of order again and again, it is first
// unpacked into `TMPDIR`, or else `/var/tmp`. One rank checks the CRC of the whole array, even when
// a part of it is read.
//
// `t['mass']` is the field `mass` of the compound dataset `t`, and `t['a']['b']` is a field within
// a field. In a structured .npy file the name is `['mass']`. A field that is an array adds its axes
// after the table's.
//
// ## MATLAB 7.3
//
// An array has MATLAB's shape, in Fortran too. In C and C++, turning unpacking off gives the file's
// order of axes, which is the reverse. Complex arrays read as complex, logicals as uint8, and an
// empty array as empty. Text, cell arrays, sparse matrices and objects such as `string` and
// `duration` are refused by name. A MATLAB array cannot be appended to or truncated.
//
// ## Patterns
//
// A path with the shell's wildcards stands for the files that match, in `natural_order`, unless a
// file has that very name. The first file gives the names and the attributes, and each file is
// unpacked by its own attributes. Rank 0 looks at every file, and each rank then opens those that
// it reads from. Unless `ReadOptions::join_axis` names the axis, it is chosen like this:
//
// - An array without names for its axes is joined along its one unlimited axis, or else its first.
//   Scalars make a new axis.
// - An array with names is joined along the files' unlimited dimension. If they have none, it is
//   joined along the first dimension of their widest variable.
// - An array that lacks that dimension, as `lat` does, is not joined. It must be the same in every
//   file.
//
// Files whose other extents, dtypes, dimensions, units, calendars or other coordinates differ are
// refused, with the file and the cause. So is a time coordinate that counts from different dates,
// though the arrays along it are read.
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
  /// Write and read contiguous HDF5 datasets through parallel HDF5, in collective MPI-IO calls.
  /// `SHARDWISE_IO_COLLECTIVE=1` on rank 0 turns it on for every file. Chunks, .npy files and
  /// writes under a journal never use MPI-IO. It is not used in these cases either, and rank 0 says
  /// so once:
  ///
  /// | Case | Reason |
  /// |---|---|
  /// | The file system has no `fallocate`. | A write to a full disk could report success. |
  /// | The ranks are on several NFS clients. | Writes could be widened to whole pages. |
  /// | The path has a colon, or over 170 bytes. | MPI libraries misread it. |
  ///
  /// The file is opened once for each dataset. If MPI-IO cannot close it, HDF5 cannot go on, so the
  /// temporary file is removed and the job ends with a message.
  ///
  /// Without this option, each rank uses `pwrite` and `pread` by itself. Its part of a contiguous
  /// dataset or a .npy file is cut at multiples of the block size, so that no two ranks wait for
  /// one block's lock. The block is the hint `striping_unit`, or else the Lustre stripe, or else
  /// what `stat` reports, up to 64 MiB. Chunks, pieces per rank and regions that are not whole rows
  /// lie where they fall, so neighbours may share a block.
  bool collective = false;
  /// MPI-IO hints, such as `{"striping_factor", "16"}`, for making the file and for collective
  /// transfers. `SHARDWISE_IO_HINTS` on rank 0 adds those that are not given here.
  std::map<std::string, std::string> hints = {};
  /// The most bytes that a rank moves in one step, and so the size of its few staging buffers. It
  /// may be up to 512 MiB. Unset, it is 8 MiB or less, but grows up to 128 MiB to give each thread
  /// a chunk. A chunk is never divided.
  std::optional<std::size_t> slab_bytes = {};
  /// A write returns once it holds the values, which costs at most one copy of them, and a thread
  /// stores them. The file gets the values of the moment of the call. `commit` waits for the
  /// thread, and throws on all ranks what has gone wrong.
  ///
  /// Compressed chunks of HDF5 are encoded in the background and stored by `commit`.
  /// `write_per_rank`, and the write of a streamed array, store their values before they return.
  bool background = false;
};

/// How `File::update` changes a file.
struct UpdateOptions {
  /// Change the file itself under a rollback journal, not a copy of it. This is refused on a file
  /// system without locks, such as Lustre mounted `noflock`.
  ///
  /// Readers that honour HDF5's locks are refused from `update`, or from the first change after a
  /// commit, until the next commit. If one has the file open already, the writer waits about as
  /// long as a copy would take, at most 30 s, and then makes that commit by a copy. The reader
  /// keeps the old file, and later commits are in place again. With no room for a copy, the writer
  /// warns and waits up to an hour for the reader.
  ///
  /// After a kill, the next Shardwise program to open the file rolls it back, for which it needs
  /// write access. Until then other programs may get an error, or see new extents over values that
  /// were never written. A file that was replaced or changed meanwhile is refused until its journal
  /// is removed. An HDF5 program that opens it for writing counts as a change, because it cuts off
  /// the padding, under 8 KiB, that marks a file during the update.
  bool in_place = false;
  /// The options that `File::create` takes.
  TransferOptions transfer = {};
};

/// Which part of a dataset to read, and what array to make of it.
struct ReadOptions {
  /// Cast to this after reading, as `astype` does, so 300 read as uint8 is 44, where HDF5 itself
  /// would clip. A missing value is a FileError if the dtype has no NaN.
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};  ///< Unset: the default device.
  /// The axis of the result to split. With `std::nullopt`, or for a 0-d result, every rank gets the
  /// whole.
  std::optional<int> axis = 0;
  std::optional<Partition> partition = {};  ///< Unset: balanced.
  OptionalSelection selection = {};         ///< Only this part is read.
  /// Read a dataset whose external storage names a file outside the HDF5 file's folder, once `..`
  /// and symbolic links are followed. That may be any file of yours, so set this only for a file
  /// that you trust.
  bool allow_external = false;
  /// Whether to give the values that the stored numbers stand for (see Packing), and MATLAB's
  /// shape. Unset: yes for a netCDF variable, a dataset with `_FillValue` or with both
  /// `scale_factor` and `add_offset`, and a MATLAB array.
  /// In C this is the field `unpack` of `shardwise_file_options`, with `SHARDWISE_UNPACK_YES` or
  /// `SHARDWISE_UNPACK_NO`. In Fortran it is the argument `unpack` of `sw_open`.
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

/// The options of `File::read_block`.
struct ReadBlockOptions {
  bool allow_external = false;        ///< As in ReadOptions.
  std::optional<bool> unpack = {};    ///< As in ReadOptions.
  std::optional<int> join_axis = {};  ///< As in ReadOptions.
};

/// `File::info` and `File::walk` describe what a read with these options gives.
struct InfoOptions {
  std::optional<bool> unpack = {};    ///< As in ReadOptions.
  std::optional<int> join_axis = {};  ///< As in ReadOptions.
};

/// How a new dataset is stored.
struct WriteOptions {
  /// Compress at this level, from 1 to 9. In HDF5 the bytes are shuffled first. Every rank
  /// compresses its own chunks, on all its threads.
  int gzip = 0;
  /// The extents of a chunk, which are cut down to the dataset's. Unset, a dataset is contiguous,
  /// or has chunks of up to 1 MiB when it is compressed, checksummed or appended to. In Zarr they
  /// have up to 4 MiB. A chunk must stay under 4 GiB. Scalars, and HDF5's empty datasets, have no
  /// chunks or filters.
  std::optional<Shape> chunks = {};
  /// Replace the dataset or link of that name, which is otherwise refused. A group must be removed
  /// first, except that `write_per_rank` replaces a group that holds only datasets named 0, 1, 2
  /// and so on, and `write_tree` replaces a tree.
  bool overwrite = false;
  bool checksum = false;  ///< Store a sum with each chunk; every read checks it.
  /// Store this rank's unsplit array. The other ranks' are not read, and may be `Array()`.
  std::optional<int> root = {};
  /// The names of the axes, as netCDF's dimensions: none, or one for each axis.
  ///
  /// - A name is looked for in the array's group and those above, and is otherwise made. A length
  ///   that differs is refused; only `append` and `truncate` change the records of an unlimited
  ///   dimension.
  /// - A 1-d array with the name of its dimension is that dimension's coordinate, whichever of the
  ///   two comes first. Removing it leaves the dimension to the other variables.
  /// - An empty name makes a new dimension. In netCDF, an axis without a name gets a dimension of
  ///   its own, such as `sst_dim0`.
  /// - Under `overwrite` without names, the old dimensions stay if the shape is the same and no two
  ///   axes have one length. Otherwise a transpose would be mislabelled, so the axes get new
  ///   dimensions.
  /// - In a plain HDF5 file, names make the same dimension scales, and an array that names none has
  ///   none. Replacing a scale there by an array of another shape detaches it.
  /// - xarray opens a Zarr group only if every array in it has dimensions, so an array that names
  ///   none gets its own beside others that do.
  std::vector<std::string> dimensions = {};
  int zstd = 0;  ///< 1 to 22: like `gzip`, with Zstandard.
  /// In Zarr, the extents of the box of chunks that share one file: a multiple of `chunks`.
  std::optional<Shape> shards = {};
};

/// The options of `File::append`. All but `axis`, `root` and `packed` take effect only in the call
/// that makes the dataset, and mean what they do in WriteOptions.
struct AppendOptions {
  /// The axis that grows.
  int axis = 0;
  int gzip = 0;
  std::optional<Shape> chunks = {};
  bool checksum = false;
  std::optional<int> root = {};  ///< As in WriteOptions.
  /// The array holds numbers as they are to be stored. Without this, a dataset whose reads apply a
  /// scale or an offset is refused.
  /// In C and Fortran, open the file with unpacking off instead.
  bool packed = false;
  std::vector<std::string> dimensions = {};  ///< The one of `axis` is unlimited.
  int zstd = 0;
};

/// The options of `File::copy_attributes`.
struct CopyAttributesOptions {
  /// Whether the dataset holds the source's stored numbers, and so takes the attributes that unpack
  /// them. Unset: only if it has the source's stored dtype, and unpacking gives another.
  /// A packed copy of a netCDF variable gets the default fill value as its `_FillValue`, or else,
  /// if nothing would ask for unpacking, the attribute `shardwise_netcdf`.
  std::optional<bool> packed = {};
};

/// The options of `File::write_region`.
struct RegionOptions {
  std::optional<int> root = {};  ///< As in WriteOptions.
};

/// The options of `File::truncate`.
struct TruncateOptions {
  int axis = 0;  ///< The axis to shorten.
};

/// Where one rank's piece lies in a dataset.
struct Block {
  Shape global_shape = {};                ///< The shape of the whole dataset.
  std::vector<std::int64_t> offset = {};  ///< The index of the piece's first element.
};

/// The value of an attribute, which is text or a local array.
using Attribute = std::variant<std::string, Array>;

/// The format of a file. netCDF-4 and MATLAB 7.3 files are HDF5.
enum class FileFormat : int { hdf5, npy, netcdf3, npz, zarr };

/// What kind of thing a name in a file stands for.
enum class EntryKind : int {
  group,
  dataset,
  /// A named datatype, a netCDF dimension without a variable, a link that leads nowhere, or an
  /// object that cannot be opened.
  other
};
/// How a name leads to its object.
enum class LinkKind : int { hard, soft, external };
/// How a dataset's values are laid out in the file.
enum class Storage : int { contiguous, compact, chunked, virtual_ };

/// Describes one attribute, without its value.
struct AttributeInfo {
  std::string key = {};
  std::string unreadable = {};  ///< Why File::attribute would refuse it; empty if it would not.
};

/// How a dataset's stored numbers stand for its values, by netCDF's conventions. The attributes
/// apply in this order:
///
/// 1. `_Unsigned = "true"` takes signed integers as unsigned.
/// 2. The stored numbers in `_FillValue` and `missing_value` are missing. Without `_FillValue`,
///    netCDF's default fill value is missing in a netCDF variable, unless that holds bytes.
/// 3. Stored numbers outside `valid_range`, or else `valid_min` and `valid_max`, are missing.
/// 4. The value is `stored * scale_factor + add_offset`.
///
/// The result is float32 where that holds the stored numbers and both terms, and otherwise float64.
/// Floats that are not scaled keep their dtype. An integer variable with none of these attributes
/// stays an integer, even where it holds the default fill value, and `_Unsigned` alone gives
/// unsigned integers.
///
/// A mark or a bound that the stored integers cannot hold is ignored. One that is wider than the
/// stored floats stands for its own rounding, where netCDF4-python ignores it. A read with an
/// integer dtype, or into an integer piece of `read_block`, gets exact integers, and is refused if
/// a value is missing.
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

  /// Local. Whether a scale or an offset applies.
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
  /// What the values take in this file. For a Zarr array of over 4096 files it is an estimate.
  std::int64_t stored_bytes = 0;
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
/// Every call is Collective unless it says otherwise, throws its errors on all ranks, and leaves no
/// MPI-IO handle open. Use files from one thread of a process at a time, as HDF5 requires. A name
/// is a path in the file, with or without the leading slash; writing makes the groups on the way.
///
/// Changes are seen by this File at once, and by others after commit(). A refused call (a bad
/// argument, a name that exists) changes nothing. A failure of the storage throws FileError and
/// drops all uncommitted changes and temporary files, and then the File accepts no more. Such
/// failures are a full disk, a quota, a limit on the size of files, and a read-only file or folder.
///
/// A file that an HDF5 program has open for writing, in SWMR mode too, cannot be written. If that
/// program has crashed, `h5clear -s` frees the file.
class SHARDWISE_API File {
 public:
  /// Opens a file for reading, after rolling back an in-place update that was cut short. If a
  /// writer replaces the file, this File keeps reading the same contents, or on NFS may get an
  /// error. A path with wildcards that no file has stands for the files that match: each array is
  /// theirs joined along an axis.
  ///
  /// Every rank checks that it has the file that rank 0 has. Nodes may instead have copies on their
  /// own disks, which are compared by length and by eight sampled blocks.
  static File open(const Communicator& comm, const std::filesystem::path& path,
                   const TransferOptions& options = {});
  /// Starts an empty file that replaces `path` at commit(). Throws FileError while another writer
  /// has uncommitted changes to it. The ranks must share a file system.
  static File create(const Communicator& comm, const std::filesystem::path& path,
                     const TransferOptions& options = {});
  /// Like create(), but keeps what the file holds, if there is one. Unless the update is in place,
  /// each commit costs a copy of the file, or a reflink where the file system has them.
  static File update(const Communicator& comm, const std::filesystem::path& path,
                     const UpdateOptions& options = {});
  /// Local. A File can be moved, but not copied.
  File(File&&) noexcept;
  File& operator=(File&&) & noexcept;
  /// Local. Drops uncommitted changes, with a warning unless an exception is on its way.
  ~File();

  /// Local. The format of the file.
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

  /// The values as the format's own readers give them, split as `options` says. Each rank decodes
  /// its own chunks, on all its threads. A damaged chunk is an error that names it, and none can
  /// expand past its declared size. A file that another program cuts short during the read is a
  /// FileError.
  ///
  /// Rank 0 alone reads the metadata, datasets of up to 128 KiB and indexes of up to 8192 chunks,
  /// and sends them to the others. An array that every rank gets whole is read once and broadcast
  /// if there are several nodes. Each rank opens the targets of external links and the sources of
  /// virtual datasets by itself.
  Array read(std::string_view name, const ReadOptions& options = {}) const;
  /// The whole piece that `rank` gave to write_per_rank(), as a per-rank array. Each caller may
  /// name another rank. `options.axis` does not apply.
  Array read_per_rank(std::string_view name, int rank, const ReadOptions& options = {}) const;
  /// Fills the unsplit `piece`, which keeps its shape, dtype and device, from `block.offset` on.
  /// Blocks may overlap (ghost cells) and need not cover the dataset.
  void read_block(std::string_view name, Array& piece, const Block& block,
                  const ReadBlockOptions& options = {}) const;

  // ---- Writing

  /// Stores a local array, or one that is split on any axis in any sizes, as one dataset. Here, and
  /// in append() and write_region(), a local array that differs between the ranks is a
  /// CollectiveError, unless `root` names one.
  void write(std::string_view name, const Array& x, const WriteOptions& options = {}) &;
  /// Stores each rank's own elements, of any shape and dtype, as `name`/RANK.
  void write_per_rank(std::string_view name, const Array& x, const WriteOptions& options = {}) &;
  /// Stores one dataset from each rank's unsplit block of it. Throws ArgumentError if the blocks
  /// overlap or leave a gap.
  void write_block(std::string_view name, const Array& piece, const Block& block,
                   const WriteOptions& options = {}) &;
  /// Adds `x` at the end of an axis, making the dataset if there is none. `x` has the dataset's
  /// dtype and its extents on the other axes. In HDF5, a dataset that write() made cannot grow.
  ///
  /// Under compression in HDF5, append whole chunks. A shorter append stores its chunk anew and
  /// leaves the old copy in the file, because HDF5 does not use that space again after the call.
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
  /// Removes a dataset, a link, or a group with all that it holds. An HDF5 file does not shrink by
  /// this; `h5repack` shrinks it.
  void remove(std::string_view name) &;
  /// Sets or replaces an attribute of a dataset or group. Ranks that give different values are
  /// refused.
  ///
  /// In netCDF the value is text or a list of real numbers, and `_FillValue` is cast to the
  /// variable's dtype. HDF5 fixes the fill value when a variable is made, so setting it on a
  /// variable with an unlimited dimension copies that variable. Set it early, because after 1 GiB
  /// it is refused.
  void set_attribute(std::string_view name, std::string_view key, const Attribute& value) &;
  /// Gives `name` the attributes of `source_name` in `source`, with their stored types, except
  /// those in `except`. Returns the keys that are left out because they point into `source`, or
  /// would make `name` read as other values than it was given.
  std::vector<std::string> copy_attributes(std::string_view name, const File& source,
                                           std::string_view source_name,
                                           const std::vector<std::string>& except = {},
                                           const CopyAttributesOptions& options = {}) &;

  /// Makes all changes so far durable, atomically. More changes and commits may follow.
  ///
  /// A replaced file keeps its mode, access list and striping, and its owner as far as the user may
  /// set it. A symbolic link is followed. Other hard links keep the old contents, unless the update
  /// is in place.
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
