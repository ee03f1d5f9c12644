!> Shardwise for Fortran 2018. The calls are those of shardwise.h, which gives their contracts, with
!> `sw_` in place of `shardwise_` and with optional arguments in place of options. They differ in
!> these ways:
!>
!> - Axes count from 1, and so does the start of a block. Where no axis is given it is the last.
!>   Ranks and GPUs count from 0.
!> - An array u(nx, ny) is a dataset of shape (ny, nx), as with HDF5's own Fortran interface.
!>   Nothing is transposed on the way. Messages about shapes give them in the file's order, and say
!>   so.
!> - `dimensions` and `join_axis` follow Fortran's order of axes: `dimensions=["lon", "lat"]` for
!>   u(nlon, nlat) is u(lat, lon) to `ncdump`.
!> - Every call takes `stat`. Without it, an error is printed and ends the job with status 2. With
!>   it, sw_last_error() has the text.
!> - A result that is not yet an array receives a new one, which the caller frees. One that is an
!>   array is filled.
!>
!> Link to the CMake target `shardwise::fortran`, or use `mpifort` with the flags from
!> `pkg-config shardwise-fortran`. Under `add_subdirectory` the module is built if the enclosing
!> project has enabled Fortran.
!>
!> A `.mod` file fits one compiler. With another, compile
!> `PREFIX/share/shardwise/fortran/shardwise.f90` with your sources and link `-lshardwise`; that
!> file and the `.inc` files beside it are the whole module. A program that wraps complex arrays
!> also needs `descriptor.c` from that folder, compiled with the Fortran compiler's
!> `ISO_Fortran_binding.h`. Only gfortran has been tested. It must be 12 or later, with default
!> integers of 32 bits.
module shardwise
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: output_unit
  use mpi_f08, only: MPI_Comm
  implicit none (type, external)
  private

  public :: sw_init, sw_finalize, sw_gpu, sw_bind_gpu, sw_comm_create, sw_agree, sw_last_error
  public :: sw_inquire, sw_free, sw_stop_create, sw_stop_requested, sw_region_begin, sw_region_end
  public :: sw_wrap, sw_section, sw_copy, sw_join, sw_scatter, sw_bcast, sw_gather, sw_all_gather
  public :: sw_exchange_halo, sw_all_reduce
  public :: sw_grid_join, sw_grid_exchange_halo, sw_grid_start_halo, sw_finish_halo
  public :: sw_sum, sw_mean, sw_min, sw_max, sw_var, sw_stddev, sw_stats
  public :: sw_open, sw_commit, sw_close, sw_contains, sw_set_attribute, sw_get_attribute
  public :: sw_write, sw_write_block, sw_append, sw_truncate, sw_read, sw_read_block

  !> The values of `stat`.
  integer, parameter, public :: sw_ok = 0, sw_error_argument = 1, sw_error_collective = 2, &
    sw_error_device = 3, sw_error_file = 4, sw_error_memory = 5, sw_error_other = 6
  !> The values of `device`.
  integer, parameter, public :: sw_device_default = 0, sw_device_cpu = 1, sw_device_gpu = 2
  !> The dtypes.
  integer, parameter, public :: sw_bool = 1, sw_int8 = 2, sw_int16 = 3, sw_int32 = 4, &
    sw_int64 = 5, sw_uint8 = 6, sw_uint16 = 7, sw_uint32 = 8, sw_uint64 = 9, sw_float16 = 10, &
    sw_bfloat16 = 11, sw_float32 = 12, sw_float64 = 13, sw_complex64 = 14, sw_complex128 = 15
  !> The operations of sw_all_reduce.
  integer, parameter, public :: sw_op_sum = 1, sw_op_prod = 2, sw_op_min = 3, sw_op_max = 4, &
    sw_op_and = 5, sw_op_or = 6
  !> The modes of sw_open.
  integer, parameter, public :: sw_file_read = 1, sw_file_create = 2, sw_file_update = 3
  integer, parameter :: max_axes = 32

  !> A set of ranks, from sw_init or sw_comm_create.
  type, public :: sw_comm
    private
    type(c_ptr) :: handle = c_null_ptr
  end type

  !> An array: a rank's own piece, or a split array. sw_free releases it.
  type, public, bind(c) :: sw_array
    private
    type(c_ptr) :: handle = c_null_ptr
  end type

  !> An open file, from sw_open.
  type, public :: sw_file
    private
    type(c_ptr) :: handle = c_null_ptr
    type(sw_comm) :: comm
  end type

  !> A halo exchange that sw_grid_start_halo has started.
  type, public :: sw_halo
    private
    type(c_ptr) :: handle = c_null_ptr
  end type

  !> The handlers of the signals that ask a job to stop, from sw_stop_create.
  type, public :: sw_stop
    private
    type(c_ptr) :: handle = c_null_ptr
  end type

  !> sw_block(shape, start). For a file: the whole dataset's shape, and the index in it of the
  !> piece's first element. For sw_section: the section's shape, and where in the piece it starts.
  type, public :: sw_block
    private
    integer(c_int64_t), allocatable :: shape(:), start(:)
  end type

  !> The result of sw_stats. `nans` counts the NaNs, and the other members leave them out.
  type, public :: sw_statistics
    integer(c_int64_t) :: count = 0, nans = 0
    real(c_double) :: min = 0, max = 0, mean = 0, stddev = 0
  end type

  !> Collective. Starts Shardwise, and binds this rank's GPU.
  interface sw_init
    module procedure init_world, init_mpi, init_mpi_f08
  end interface
  !> Collective. Makes an sw_comm of an MPI communicator whose ranks have all started Shardwise.
  interface sw_comm_create
    module procedure comm_create_mpi, comm_create_mpi_f08
  end interface
  !> Describes a communicator, an array, or a dataset of a file.
  interface sw_inquire
    module procedure inquire_comm, inquire_array, inquire_dataset
  end interface
  !> Frees a communicator, an array or an sw_stop. Wrapped memory stays the caller's.
  interface sw_free
    module procedure free_comm, free_array, free_stop
  end interface
  !> Makes an sw_block from a shape and a start, in integers of 32 or 64 bits.
  interface sw_block
    module procedure block_int32, block_int64
  end interface
  !> Local. sw_wrap(x, array) makes `array` stand for the memory of `x`, with no copy.
  !>
  !> `x` is a scalar, an array of rank up to 7, or a section with any strides, such as
  !> `cells%density`. It holds integers of 8 to 64 bits, real or complex numbers of 32 or 64 bits,
  !> or `logical(c_bool)`. It must have the `target` attribute, and stay where it is while `array`
  !> is in use, so wrap it again after `allocate` or `move_alloc`. No compiler checks this.
  !>
  !> - Do not wrap an expression or a section with vector subscripts, which are temporaries.
  !> - Do not wrap a section of a pointer to components, such as `p(2:4)` after
  !>   `p => cells%density`, for which gfortran 12 passes a wrong address. Wrap
  !>   `cells(2:4)%density`.
  !> - A section whose elements are not a multiple of their size apart, such as a complex component
  !>   beside one real, is refused.
  !>
  !> Memory on the GPU is wrapped by its address, with the stream on which the program uses it:
  !> `call sw_wrap(address, sw_float64, [nx, ny], array, device=sw_device_gpu, stream=stream)`.
  !> Shardwise's reads and writes are then in order on that stream.
  interface sw_wrap
    module procedure wrap_bool, wrap_int8, wrap_int16, wrap_int32, wrap_int64, wrap_float32, &
      wrap_float64, wrap_address_int32, wrap_address_int64
    subroutine wrap_complex64(x, array, device, stream, stat) &
      bind(c, name="shardwise_fortran_wrap_complex64")
      import
      complex(c_float_complex), target :: x(..)
      type(sw_array), intent(out) :: array
      integer(c_int), intent(in), optional :: device
      type(c_ptr), intent(in), optional :: stream
      integer(c_int), intent(out), optional :: stat
    end subroutine
    subroutine wrap_complex128(x, array, device, stream, stat) &
      bind(c, name="shardwise_fortran_wrap_complex128")
      import
      complex(c_double_complex), target :: x(..)
      type(sw_array), intent(out) :: array
      integer(c_int), intent(in), optional :: device
      type(c_ptr), intent(in), optional :: stream
      integer(c_int), intent(out), optional :: stat
    end subroutine
  end interface
  !> Collective. sw_set_attribute(file, name, key, value) sets an attribute of a dataset, or of a
  !> group such as "/". The value is a number, text or an sw_array. Numbers are stored in 64 bits.
  interface sw_set_attribute
    module procedure set_int32, set_int64, set_float32, set_float64, set_text, set_array
  end interface
  !> Collective. sw_get_attribute(file, name, key, value) reads an attribute into a number,
  !> allocatable text or an sw_array.
  interface sw_get_attribute
    module procedure get_int32, get_int64, get_float32, get_float64, get_text, get_array
  end interface

  include "c_types.inc"
  include "c_functions.inc"

contains

  include "conversions.inc"
  include "runtime.inc"
  include "wrap.inc"
  include "arrays.inc"
  include "grids.inc"
  include "reductions.inc"
  include "files.inc"
  include "attributes.inc"

end module shardwise
