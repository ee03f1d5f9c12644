// Shardwise for C99, and for any language that can call C. Link to the CMake target
// `shardwise::shardwise`, or use `pkg-config shardwise`.
//
// - **Status.** No exception leaves the library. A call returns SHARDWISE_OK or the kind of error,
//   and shardwise_last_error() has the text.
// - **Ranks.** A Local call may be made by any rank alone. A Collective call is made by all ranks
//   of its communicator. If it fails on one, even over a null pointer or a freed handle, it fails
//   on all with that rank's message, and the communicator still works.
// - **Handles** are opaque, and null stands for none. One that has been freed is refused. If the
//   communicator's or file's own handle is bad on one rank, the call fails on all only in a process
//   that has one communicator. Otherwise that rank prints why the others wait, and they fail when
//   it leaves, or name it as late.
// - **Options.** Pass null for the defaults. Otherwise set `size`, and leave zero what you do not
//   need: `shardwise_write_options options = {.size = sizeof options, .gzip = 4};`. Later releases
//   add fields at the end only, so compiled programs keep working.
// - **Results.** Where `*result` is null it receives a new array, for the caller to free. Where it
//   is an array, such as wrapped memory, that is filled. It must have the shape of the result, or
//   of this rank's shard of a split one, and keeps its dtype and device.
// - **Axes** count from 0, or from the end if they are negative. A *piece* is a rank's own, unsplit
//   array.
//
// In a C++ program that has a Runtime, the parts in C or Fortran skip shardwise_init() and make a
// communicator with shardwise_comm_create().
//
// A program may let shardwise_init() choose its GPU and ask shardwise_gpu() for the ordinal, or
// give shardwise_init() the ordinal that it has chosen. Arrays on that GPU are wrapped by their
// device pointer. Device pointers have been tested from C in the simulation only.
#pragma once

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

#include <shardwise/export.hpp>

#ifdef __cplusplus
extern "C" {
#endif

/// A set of ranks.
typedef struct shardwise_comm_handle* shardwise_comm;
/// An array: a piece, or a split array.
typedef struct shardwise_array_handle* shardwise_array;
/// An open file.
typedef struct shardwise_file_handle* shardwise_file;
/// A halo exchange that has been started.
typedef struct shardwise_halo_handle* shardwise_halo;
/// The handlers of the signals that ask a job to stop.
typedef struct shardwise_stop_handle* shardwise_stop;

// ---- Errors

/// What a call returns: SHARDWISE_OK, or the kind of error.
typedef int shardwise_status;
/// The values of a status.
enum {
  SHARDWISE_OK = 0,
  SHARDWISE_ERROR_ARGUMENT = 1,    ///< A wrong pointer, handle, shape, axis, dtype or setting.
  SHARDWISE_ERROR_COLLECTIVE = 2,  ///< Ranks disagree on a call, or one has failed or left.
  SHARDWISE_ERROR_DEVICE = 3,      ///< A GPU or one of its libraries is missing or has failed.
  SHARDWISE_ERROR_FILE = 4,        ///< A file cannot be read or written.
  SHARDWISE_ERROR_MEMORY = 5,      ///< An array does not fit in the memory of its device.
  SHARDWISE_ERROR_OTHER = 6
};

/// Local. The message of this thread's latest failed call, or "". Valid until the next one.
SHARDWISE_API const char* shardwise_last_error(void);
/// Local. The rank at fault in that call, or -1.
SHARDWISE_API int shardwise_last_error_rank(void);
/// Local. 0 if that error has left its communicator unusable.
SHARDWISE_API int shardwise_last_error_recoverable(void);
/// Local. Unless `status` is SHARDWISE_OK, prints the last error and ends the job with status 2.
SHARDWISE_API void shardwise_check(shardwise_status status);

// ---- Starting and ending

/// The values of a `device` field.
enum { SHARDWISE_DEVICE_DEFAULT = 0, SHARDWISE_DEVICE_CPU = 1, SHARDWISE_DEVICE_GPU = 2 };

/// Options of shardwise_init(). A field that is not zero wins over its environment variable.
typedef struct {
  size_t size;
  double timeout;  ///< SHARDWISE_TIMEOUT, in seconds
  int device;      ///< SHARDWISE_DEVICE
  int threads;     ///< SHARDWISE_THREADS
  int has_gpu;     ///< The caller has already chosen its GPU, and `gpu` is the CUDA ordinal.
  int gpu;
} shardwise_init_options;

/// Collective over `ranks`; other ranks need never call Shardwise. Starts MPI unless the caller
/// has, and binds this rank's GPU. `world` stands for `ranks` until shardwise_finalize().
SHARDWISE_API shardwise_status shardwise_init(MPI_Comm ranks, const shardwise_init_options* options,
                                              shardwise_comm* world);
/// Local. Tells the others that this rank has left, and frees every communicator's handle. MPI is
/// finalised at exit, and only if Shardwise started it. shardwise_init() may follow again.
SHARDWISE_API shardwise_status shardwise_finalize(void);

/// Local. The CUDA ordinal of this rank's GPU, for cudaSetDevice() or acc_set_device_num(). It is
/// -1 if the job is on the CPU.
SHARDWISE_API shardwise_status shardwise_gpu(int* ordinal);
/// Local; call it before MPI and CUDA start. Narrows CUDA_VISIBLE_DEVICES to the GPU of this
/// process's local rank, as `shardwise bind` does. With no GPU it does nothing.
SHARDWISE_API shardwise_status shardwise_bind_gpu(void);

/// Local. Begins a named region of the profile on this thread, which is also an NVTX range.
SHARDWISE_API shardwise_status shardwise_region_begin(const char* name);
/// Local. Ends the innermost region that this thread has begun.
SHARDWISE_API shardwise_status shardwise_region_end(void);

// ---- Communicators

/// Collective over `ranks`, which must all have started Shardwise: a row of a process grid, say.
SHARDWISE_API shardwise_status shardwise_comm_create(MPI_Comm ranks, shardwise_comm* comm);
/// Collective. Sets `*comm` to null, and does nothing if it is. The world's is not to be freed.
SHARDWISE_API shardwise_status shardwise_comm_free(shardwise_comm* comm);
/// Local. This rank's number, the number of ranks, and this rank's number among those on its host.
/// Any of the three may be null.
SHARDWISE_API shardwise_status shardwise_comm_inquire(shardwise_comm comm, int* rank, int* size,
                                                      int* local_rank);
/// Collective. Turns the caller's own failure on some ranks into SHARDWISE_ERROR_COLLECTIVE on all,
/// with the lowest such rank's text. A rank that has not failed passes null.
SHARDWISE_API shardwise_status shardwise_agree(shardwise_comm comm, const char* failure);

// ---- Arrays

/// The dtypes.
enum {
  SHARDWISE_BOOL = 1,
  SHARDWISE_INT8 = 2,
  SHARDWISE_INT16 = 3,
  SHARDWISE_INT32 = 4,
  SHARDWISE_INT64 = 5,
  SHARDWISE_UINT8 = 6,
  SHARDWISE_UINT16 = 7,
  SHARDWISE_UINT32 = 8,
  SHARDWISE_UINT64 = 9,
  SHARDWISE_FLOAT16 = 10,
  SHARDWISE_BFLOAT16 = 11,
  SHARDWISE_FLOAT32 = 12,
  SHARDWISE_FLOAT64 = 13,
  SHARDWISE_COMPLEX64 = 14,
  SHARDWISE_COMPLEX128 = 15
};
/// The most axes that an array can have.
enum { SHARDWISE_MAX_AXES = 32 };

/// Options of shardwise_wrap(). Memory is in C order unless they say otherwise.
typedef struct {
  size_t size;
  const int64_t* strides;  ///< In elements, one for each axis. Overrides `column_major`.
  void* stream;            ///< The cudaStream_t on which the caller uses GPU memory.
  int device;              ///< SHARDWISE_DEVICE_GPU for memory on this rank's GPU; else the host.
  int column_major;        ///< The first axis varies fastest.
} shardwise_wrap_options;

/// Local. The caller's memory as a new array, with no copy. It must outlive the handle's last use.
/// A call has read or written it on return; on a GPU, in order on `stream`.
SHARDWISE_API shardwise_status shardwise_wrap(void* data, int dtype, int ndim, const int64_t* shape,
                                              const shardwise_wrap_options* options,
                                              shardwise_array* array);
/// Local. The same for memory that no call may write.
SHARDWISE_API shardwise_status shardwise_wrap_const(const void* data, int dtype, int ndim,
                                                    const int64_t* shape,
                                                    const shardwise_wrap_options* options,
                                                    shardwise_array* array);
/// Local. A new array for the box of a piece that starts at `offset`, such as all but its ghost
/// cells. Of wrapped memory it is the same memory.
SHARDWISE_API shardwise_status shardwise_section(shardwise_array piece, int ndim,
                                                 const int64_t* offset, const int64_t* shape,
                                                 shardwise_array* section);
/// Local. Copies this rank's elements of `x`.
SHARDWISE_API shardwise_status shardwise_copy(shardwise_array x, shardwise_array* result);
/// Local. Sets `*array` to null, and does nothing if it is. Wrapped memory stays the caller's.
SHARDWISE_API shardwise_status shardwise_array_free(shardwise_array* array);

/// The description of an array or of a dataset.
typedef struct {
  size_t size;  ///< Set by the caller.
  int dtype;
  int device;
  int ndim;
  int split_axis;  ///< -1 for a piece. On a grid, the axis that its first dimension cuts.
  int64_t shape[SHARDWISE_MAX_AXES];
  int64_t local_shape[SHARDWISE_MAX_AXES];
  int64_t local_offset[SHARDWISE_MAX_AXES];  ///< The global index of this rank's first element.
} shardwise_array_info;

/// Local. Describes `x`, and this rank's part of it.
SHARDWISE_API shardwise_status shardwise_array_inquire(shardwise_array x,
                                                       shardwise_array_info* info);

// ---- Moving arrays

/// Collective. A new split array whose shards are the pieces. No element moves, and wrapped memory
/// stays in use. The pieces may differ in the extent of `axis` only.
SHARDWISE_API shardwise_status shardwise_join(shardwise_comm comm, shardwise_array piece, int axis,
                                              shardwise_array* joined);
/// Collective. Cuts the root's `whole` along `axis`: to fit the results that the ranks pass, or as
/// numpy.array_split does into a new split array. The other ranks' `whole` is not read.
SHARDWISE_API shardwise_status shardwise_scatter(shardwise_comm comm, shardwise_array whole,
                                                 int axis, int root, shardwise_array* result);
/// Collective. `*x` is read on the root, and is the result on the other ranks.
SHARDWISE_API shardwise_status shardwise_bcast(shardwise_comm comm, shardwise_array* x, int root);
/// Collective. On the root, the whole of a split array, or the pieces concatenated along `axis`.
/// A split array goes by its own axis. The other ranks' `result` is not used.
SHARDWISE_API shardwise_status shardwise_gather(shardwise_comm comm, shardwise_array x, int axis,
                                                int root, shardwise_array* result);
/// Collective. What shardwise_gather() gives the root, on every rank.
SHARDWISE_API shardwise_status shardwise_all_gather(shardwise_comm comm, shardwise_array x,
                                                    int axis, shardwise_array* result);

/// Options of shardwise_exchange_halo().
typedef struct {
  size_t size;
  int64_t periodic;  ///< If 0, ghost cells beyond the ends of the whole keep their values.
} shardwise_halo_options;

/// Collective. Fills the `width` ghost cells at each end of `axis` of a piece from the other ranks,
/// which lie along that axis in order. A Cartesian communicator of several dimensions is refused.
SHARDWISE_API shardwise_status shardwise_exchange_halo(shardwise_comm comm, shardwise_array padded,
                                                       int axis, int width,
                                                       const shardwise_halo_options* options);

// ---- Process grids
//
// `cartesian` was made, by shardwise_comm_create() or shardwise_init(), of a communicator from
// MPI_Cart_create(). Its dimension d cuts the axis `axes[d]`; `count` is its number of dimensions.
//
// If it has several dimensions, the calls that would misread the blocks are refused:
// shardwise_exchange_halo(), and a reduction of pieces along some of their axes. So are a join,
// gather or all-gather of pieces, and a scatter or read into pieces, unless the ranks lie in one
// line.

/// Collective. A new split array whose blocks are the pieces. No element moves, and wrapped memory
/// stays in use. It can be reduced, gathered, written and appended, or filled by a scatter or a
/// read. Open its files on `cartesian` too. After a reduction along some axes, a rank gets the part
/// of the result that lies beside its block. To append a time step, wrap the block with a time axis
/// of extent 1.
SHARDWISE_API shardwise_status shardwise_grid_join(shardwise_comm cartesian, shardwise_array piece,
                                                   int count, const int* axes,
                                                   shardwise_array* joined);
/// Collective. Fills the `widths[d]` ghost cells at each end of `axes[d]`, corners included, of the
/// `fields` pieces in `padded`. Null stands for widths of 1. The communicator says which dimensions
/// are periodic; beyond the ends of the others, ghost cells keep their values.
SHARDWISE_API shardwise_status shardwise_grid_exchange_halo(shardwise_comm cartesian, int fields,
                                                            const shardwise_array* padded,
                                                            int count, const int* axes,
                                                            const int* widths);
/// Collective. Starts that exchange with the values that the pieces have now. They may be read and
/// changed, and other calls may be made, until shardwise_finish_halo().
SHARDWISE_API shardwise_status shardwise_grid_start_halo(shardwise_comm cartesian, int fields,
                                                         const shardwise_array* padded, int count,
                                                         const int* axes, const int* widths,
                                                         shardwise_halo* halo);
/// Local. Waits for the neighbours' cells and stores them. Sets `*halo` to null, and does nothing
/// if it is.
SHARDWISE_API shardwise_status shardwise_finish_halo(shardwise_halo* halo);

// ---- Reductions

/// The operations of shardwise_all_reduce().
enum {
  SHARDWISE_OP_SUM = 1,
  SHARDWISE_OP_PROD = 2,
  SHARDWISE_OP_MIN = 3,
  SHARDWISE_OP_MAX = 4,
  SHARDWISE_OP_AND = 5,
  SHARDWISE_OP_OR = 6
};

/// Collective. Combines pieces of one shape element by element; every rank gets the same bits.
/// `*result` may be `piece`.
SHARDWISE_API shardwise_status shardwise_all_reduce(shardwise_comm comm, shardwise_array piece,
                                                    int op, shardwise_array* result);

/// Options of the reductions.
typedef struct {
  size_t size;
  const int* axes;  ///< Null: every axis.
  double ddof;      ///< For var and stddev: the divisor is the count less this.
  int axis_count;
  int keepdims;
} shardwise_reduce_options;

/// Collective. NumPy's reductions of a split array; or of pieces, over the axes and over all ranks.
/// They keep a NaN, as NumPy does. Pieces may differ in the extents of the reduced axes. The blocks
/// of a process grid will do for a reduction over all axes; for one along some, join them with
/// shardwise_grid_join().
SHARDWISE_API shardwise_status shardwise_sum(shardwise_comm comm, shardwise_array x,
                                             const shardwise_reduce_options* options,
                                             shardwise_array* result);
SHARDWISE_API shardwise_status shardwise_mean(shardwise_comm comm, shardwise_array x,
                                              const shardwise_reduce_options* options,
                                              shardwise_array* result);
SHARDWISE_API shardwise_status shardwise_min(shardwise_comm comm, shardwise_array x,
                                             const shardwise_reduce_options* options,
                                             shardwise_array* result);
SHARDWISE_API shardwise_status shardwise_max(shardwise_comm comm, shardwise_array x,
                                             const shardwise_reduce_options* options,
                                             shardwise_array* result);
SHARDWISE_API shardwise_status shardwise_var(shardwise_comm comm, shardwise_array x,
                                             const shardwise_reduce_options* options,
                                             shardwise_array* result);
SHARDWISE_API shardwise_status shardwise_stddev(shardwise_comm comm, shardwise_array x,
                                                const shardwise_reduce_options* options,
                                                shardwise_array* result);

/// Statistics of the elements that are not NaN. If there are none, the four real numbers are NaN.
typedef struct {
  size_t size;  ///< Set by the caller.
  int64_t count;
  int64_t nans;
  double min;
  double max;
  double mean;
  double stddev;  ///< With the count as the divisor.
} shardwise_statistics;

/// Collective. Computes the statistics of a real split array, or of pieces of any shapes, in one
/// pass over memory. NaNs are counted and left out.
SHARDWISE_API shardwise_status shardwise_stats(shardwise_comm comm, shardwise_array x,
                                               shardwise_statistics* statistics);

// ---- Files
//
// Every call is Collective but shardwise_file_close(). A file is HDF5, netCDF, Zarr, .npz, or .npy
// with "" for the name. "t['mass']" is a field of a table, and a path with wildcards is read as its
// files joined along an axis.

/// The modes of shardwise_file_open().
enum {
  SHARDWISE_FILE_READ = 1,
  SHARDWISE_FILE_CREATE = 2,  ///< An empty file, which replaces `path` at the commit.
  SHARDWISE_FILE_UPDATE = 3   ///< The same, but it keeps what the file holds, if there is one.
};

/// Whether stored numbers are converted to the values that they stand for.
enum {
  /// netCDF variables and MATLAB arrays read as their own readers give them, with NaN for a missing
  /// value. So does a dataset with `_FillValue`, or with both `scale_factor` and `add_offset`.
  SHARDWISE_UNPACK_DEFAULT = 0,
  SHARDWISE_UNPACK_YES = 1,  ///< netCDF's attributes apply to every dataset that has them.
  SHARDWISE_UNPACK_NO = 2    ///< Reads give, and shardwise_append() takes, the numbers as stored.
};

/// Options of shardwise_file_open().
typedef struct {
  size_t size;
  int in_place;    ///< Update the file itself under a journal, not a copy of it.
  int collective;  ///< Use collective MPI-IO for contiguous datasets.
  /// Read datasets whose external storage names a file outside this file's folder.
  int64_t allow_external;
  int unpack;  ///< One of SHARDWISE_UNPACK_*.
  /// The caller sees every shape reversed, as Fortran does. MATLAB's arrays then keep the file's
  /// order of axes, which gives that caller MATLAB's shape.
  int column_major;
  /// Join the files of a pattern along `join_axis`, and not along the unlimited or first axis.
  int has_join_axis;
  int join_axis;
  /// A write returns once it holds a copy of the values, and a thread stores them. The commit waits
  /// for that, and reports what has gone wrong.
  int64_t background;
} shardwise_file_options;

/// Collective. Opens a file in one of the modes SHARDWISE_FILE_*.
SHARDWISE_API shardwise_status shardwise_file_open(shardwise_comm comm, const char* path, int mode,
                                                   const shardwise_file_options* options,
                                                   shardwise_file* file);
/// Makes all changes so far durable, at one stroke. More changes and commits may follow.
SHARDWISE_API shardwise_status shardwise_file_commit(shardwise_file file);
/// Local. **Drops uncommitted changes**, with a warning. Sets `*file` to null, and does nothing if
/// it is.
SHARDWISE_API shardwise_status shardwise_file_close(shardwise_file* file);

/// Collective. Sets `*found` to 1 if the file has a dataset or group of that name, or else to 0.
SHARDWISE_API shardwise_status shardwise_file_contains(shardwise_file file, const char* name,
                                                       int* found);
/// The dtype (0 if Shardwise has none) and shape that a read gives, as if of a piece on the host.
SHARDWISE_API shardwise_status shardwise_file_inquire(shardwise_file file, const char* name,
                                                      shardwise_array_info* info);

/// Options of the calls that store a dataset.
typedef struct {
  size_t size;
  const int64_t* chunks;  ///< One extent for each axis. Null: chosen as needed.
  int64_t gzip;           ///< 1 to 9: shuffle, then compress at this level.
  int checksum;           ///< Store a sum with each chunk, which every read checks.
  int overwrite;          ///< Replace what has that name. Not for append.
  int has_root;           ///< Store the unsplit array of rank `root`. Not for write_block.
  int root;               ///< The other ranks' `x`, `chunks` and `dimensions` are not read.
  int64_t zstd;           ///< 1 to 22: like `gzip`, with Zstandard.
  /// A name for each axis, as netCDF's dimensions; "" makes a new one. Null: no names.
  const char* const* dimensions;
} shardwise_write_options;

/// Stores a split array as one dataset. An unsplit one, here and in shardwise_append(), must be the
/// same on every rank, unless the options name a root; the other ranks' handles may then be null.
/// For pieces that differ, join them first or use shardwise_write_block().
SHARDWISE_API shardwise_status shardwise_write(shardwise_file file, const char* name,
                                               shardwise_array x,
                                               const shardwise_write_options* options);
/// Stores one dataset from each rank's block of it. Overlaps and gaps are refused.
SHARDWISE_API shardwise_status shardwise_write_block(shardwise_file file, const char* name,
                                                     shardwise_array piece, int ndim,
                                                     const int64_t* global_shape,
                                                     const int64_t* offset,
                                                     const shardwise_write_options* options);
/// Adds `x` at the end of `axis`, making the dataset if there is none.
SHARDWISE_API shardwise_status shardwise_append(shardwise_file file, const char* name,
                                                shardwise_array x, int axis,
                                                const shardwise_write_options* options);
/// Shortens an axis along which entries were appended to its first `extent`.
SHARDWISE_API shardwise_status shardwise_truncate(shardwise_file file, const char* name, int axis,
                                                  int64_t extent);

/// Options of shardwise_read().
typedef struct {
  size_t size;
  int whole;   ///< Give every rank the whole dataset; `axis` is not used.
  int device;  ///< Of a new array.
} shardwise_read_options;

/// Reads a dataset and cuts it along `axis`, as shardwise_scatter() would.
SHARDWISE_API shardwise_status shardwise_read(shardwise_file file, const char* name, int axis,
                                              const shardwise_read_options* options,
                                              shardwise_array* result);
/// Fills `piece` from `offset` on, whatever blocks were written. Blocks may overlap or leave gaps.
SHARDWISE_API shardwise_status shardwise_read_block(shardwise_file file, const char* name,
                                                    shardwise_array piece, int ndim,
                                                    const int64_t* global_shape,
                                                    const int64_t* offset);

/// Sets the attribute `key` of a dataset, or of a group such as "/", to an array, an integer, a
/// real number or text. All ranks give the same value.
SHARDWISE_API shardwise_status shardwise_set_attribute(shardwise_file file, const char* name,
                                                       const char* key, shardwise_array value);
SHARDWISE_API shardwise_status shardwise_set_integer(shardwise_file file, const char* name,
                                                     const char* key, int64_t value);
SHARDWISE_API shardwise_status shardwise_set_real(shardwise_file file, const char* name,
                                                  const char* key, double value);
SHARDWISE_API shardwise_status shardwise_set_text(shardwise_file file, const char* name,
                                                  const char* key, const char* value);
/// Reads an attribute as an array.
SHARDWISE_API shardwise_status shardwise_get_attribute(shardwise_file file, const char* name,
                                                       const char* key, shardwise_array* result);
/// Reads an attribute that is one integer, and refuses any other.
SHARDWISE_API shardwise_status shardwise_get_integer(shardwise_file file, const char* name,
                                                     const char* key, int64_t* value);
/// Reads an attribute that is one real number or integer, and refuses any other.
SHARDWISE_API shardwise_status shardwise_get_real(shardwise_file file, const char* name,
                                                  const char* key, double* value);
/// Reads an attribute that is text. It is valid until the next such call on `file`, or its close.
SHARDWISE_API shardwise_status shardwise_get_text(shardwise_file file, const char* name,
                                                  const char* key, const char** value);

// ---- The stop signal

/// Local. Catches `count` signals until it is freed; with a count of 0, SIGTERM and SIGUSR1.
SHARDWISE_API shardwise_status shardwise_stop_create(shardwise_comm comm, int count,
                                                     const int* signals, shardwise_stop* stop);
/// Collective. 1 once any rank has had one of the signals, so that all stop at the same step.
SHARDWISE_API shardwise_status shardwise_stop_requested(shardwise_stop stop, int* requested);
/// Local. Puts the earlier handlers back. Sets `*stop` to null, and does nothing if it is.
SHARDWISE_API shardwise_status shardwise_stop_free(shardwise_stop* stop);

#ifdef __cplusplus
}
#endif
