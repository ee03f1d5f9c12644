! The structs of shardwise.h.

type, bind(c) :: init_options
  integer(c_size_t) :: size
  real(c_double) :: timeout = 0
  integer(c_int) :: device = 0, threads = 0, has_gpu = 0, gpu = 0
end type

type, bind(c) :: wrap_options
  integer(c_size_t) :: size
  type(c_ptr) :: strides = c_null_ptr, stream = c_null_ptr
  integer(c_int) :: device = 0, column_major = 0
end type

type, bind(c) :: array_info
  integer(c_size_t) :: size
  integer(c_int) :: dtype = 0, device = 0, ndim = 0, split_axis = -1
  integer(c_int64_t) :: shape(max_axes) = 0, local_shape(max_axes) = 0, local_offset(max_axes) = 0
end type

type, bind(c) :: halo_options
  integer(c_size_t) :: size
  integer(c_int64_t) :: periodic = 0
end type

type, bind(c) :: reduce_options
  integer(c_size_t) :: size
  type(c_ptr) :: axes = c_null_ptr
  real(c_double) :: ddof = 0
  integer(c_int) :: axis_count = 0, keepdims = 0
end type

type, bind(c) :: c_statistics
  integer(c_size_t) :: size
  integer(c_int64_t) :: count = 0, nans = 0
  real(c_double) :: min = 0, max = 0, mean = 0, stddev = 0
end type

type, bind(c) :: file_options
  integer(c_size_t) :: size
  integer(c_int) :: in_place = 0, collective = 0
  integer(c_int64_t) :: allow_external = 0
  integer(c_int) :: unpack = 0, column_major = 1, has_join_axis = 0, join_axis = 0
  integer(c_int64_t) :: background = 0
end type

type, bind(c) :: write_options
  integer(c_size_t) :: size
  type(c_ptr) :: chunks = c_null_ptr
  integer(c_int64_t) :: gzip = 0
  integer(c_int) :: checksum = 0, overwrite = 0, has_root = 0, root = 0
  integer(c_int64_t) :: zstd = 0
  type(c_ptr) :: dimensions = c_null_ptr
end type

! What the pointers of write_options lead to.
type :: axis_lists
  integer(c_int64_t) :: chunks(max_axes) = 0
  type(c_ptr) :: names(max_axes) = c_null_ptr
  character(kind=c_char), allocatable :: letters(:, :)
end type

type, bind(c) :: read_options
  integer(c_size_t) :: size
  integer(c_int) :: whole = 0, device = 0
end type
