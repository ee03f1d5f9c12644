! The Fortran module. test_fortran.py runs it, and checks the files.

! A part of a program that still uses `mpi` and its integer handles.
module older_part
  use mpi
  use shardwise
  implicit none (type, external)
  private
  public :: start_on_integer_handles
contains
  subroutine start_on_integer_handles(world, alone)
    type(sw_comm), intent(out) :: world, alone
    call sw_init(MPI_COMM_WORLD, world, device=sw_device_cpu, threads=1, timeout=100d0)
    call sw_comm_create(MPI_COMM_SELF, alone)
  end subroutine
end module

program fortran_test
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use older_part
  use shardwise
  implicit none (type, external)

  type(sw_comm) :: world, alone
  integer :: rank, ranks, stat, i
  logical :: is_last

  call sw_init(MPI_COMM_WORLD, world, stat=stat)
  call refused("MPI is not running")
  call sw_init(world)
  call sw_inquire(world, rank=rank, size=ranks)
  is_last = rank == ranks - 1
  if (command_argument_count() > 0) call fail_without_stat()

  call wrapping()
  call wrapping_sections()
  call moving()
  call sw_region_begin("reducing  ")
  call reducing()
  call sw_region_end()
  call filing()
  call unpacking()
  call using_other_formats()
  call refusing()
  call sw_finalize()

  call start_on_integer_handles(world, alone)
  call sw_inquire(alone, size=i)
  call expect(i == 1, "a communicator from an integer handle")
  call sw_free(alone)
  call sw_gpu(i)
  call expect(i == -1, "no GPU")
  call sw_finalize()

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop "failed: "//what//"; last error: "//sw_last_error()
  end subroutine

  subroutine refused(text)
    character(*), intent(in) :: text
    character(:), allocatable :: message
    message = sw_last_error()
    call expect(stat == sw_error_argument .and. index(message, text) > 0, text)
  end subroutine

  subroutine fail_without_stat()
    type(sw_array) :: x
    integer, target :: own(2)
    own = 0
    call sw_wrap(own, x)
    call sw_all_reduce(world, x, merge(0, sw_op_sum, is_last))
    error stop "the job went on"
  end subroutine

  !> Fills `x`, which it frees, with 1, 2, 3 ... in Fortran's order.
  subroutine count_into(x)
    type(sw_array), intent(inout) :: x
    integer(c_int64_t), allocatable :: extents(:)
    integer, target :: numbers(1000)
    type(sw_array) :: source
    numbers = [(i, i=1, 1000)]
    call sw_inquire(x, shape=extents)
    call sw_wrap(c_loc(numbers), sw_int32, extents, source)
    call sw_copy(source, x)
    call sw_free(source)
    call sw_free(x)
  end subroutine

  !> `x` holds the values `wanted`, or has been refused because they lie `bytes` apart.
  subroutine expect_section(x, wanted, bytes)
    type(sw_array), intent(inout) :: x
    complex(c_double_complex), intent(in) :: wanted(:, :)
    integer, intent(in) :: bytes(2)
    complex(c_double_complex), target :: got(size(wanted, 1), size(wanted, 2))
    type(sw_array) :: copy
    if (size(wanted) > 0 .and. any(shape(wanted) > 1 .and. mod(bytes, 16) /= 0)) then
      call refused("not a multiple of their 16 bytes")
      return
    end if
    call expect(stat == sw_ok, "a section whose strides are whole elements")
    call sw_wrap(got, copy)
    call sw_copy(x, copy)
    call expect(all(got == wanted), "the values of a complex section")
    call sw_free(copy)
    call sw_free(x)
  end subroutine

  !> Every section of components that lie 24 bytes apart, given directly and through a pointer.
  subroutine wrapping_sections()
    type :: cell
      real(c_double) :: before = -1
      complex(c_double_complex) :: z
    end type
    type :: short_cell
      complex(c_float_complex) :: z
      real(c_float) :: after = -1
    end type
    type(cell), target :: c(3, 5)
    type(short_cell), target :: s(3, 5)
    complex(c_double_complex), pointer :: p(:, :)
    complex(c_double_complex) :: z(3, 5)
    integer, parameter :: steps(6) = [-3, -2, -1, 1, 2, 4]
    integer :: i1, i2, j1, j2, m, n
    type(sw_array) :: x

    z = reshape([(cmplx(i, 100 + i, c_double), i=1, 15)], [3, 5])
    c%z = z
    s%z = cmplx(z, kind=c_float)
    do m = 1, size(steps)
      do n = 1, size(steps)
        do i = 0, 3*3*5*5 - 1
          i1 = 1 + mod(i, 3)
          i2 = 1 + mod(i/3, 3)
          j1 = 1 + mod(i/9, 5)
          j2 = 1 + i/45
          associate (di => steps(m), dj => steps(n))
            call sw_wrap(c(i1:i2:di, j1:j2:dj)%z, x, stat=stat)
            call expect_section(x, z(i1:i2:di, j1:j2:dj), [24*di, 72*dj])
            p => c(i1:i2:di, j1:j2:dj)%z
            call sw_wrap(p, x, stat=stat)
            call expect_section(x, z(i1:i2:di, j1:j2:dj), [24*di, 72*dj])
          end associate
        end do
      end do
    end do
    call sw_wrap(s(1:3:2, 1:2)%z, x, stat=stat)
    call refused("not a multiple of their 8 bytes")
    call sw_wrap(s(1:3:2, 1:3:2)%z, x)
    call count_into(x)
    call expect(all([s(1:3:2, 1:3:2)%z] == [1, 2, 3, 4]) .and. all(s%after == -1), "complex64")
  end subroutine

  subroutine wrapping()
    type :: cell
      real(c_double) :: before = 0, density = 0
      complex(c_double_complex) :: wave = 0
      real(c_double) :: after = 0
    end type
    type(cell), target :: cells(3, 2)
    real(c_double), target :: u(0:5, -1:3), wanted(0:5, -1:3), scalar
    real(c_float), target :: seven(3, 2, 1, 2, 3, 2, 2), eight(1, 1, 1, 1, 1, 1, 1, 2)
    integer(c_int8_t), target :: bytes(3, 4, 2)
    integer(c_int16_t), target :: shorts(2, 3, 1, 2)
    integer(c_int64_t), target :: longs(2, 1, 3, 2, 2)
    complex(c_float_complex), target :: waves(2, 2, 1, 3, 1, 2)
    logical(c_bool), target :: flags(3)
    type(sw_array) :: x, part

    u = 0
    wanted = 0
    wanted(1:4, 2:0:-2) = reshape([(i, i=1, 8)], [4, 2])
    call sw_wrap(u(1:4, 2:0:-2), x)
    call count_into(x)
    call expect(all(u == wanted), "a section with a negative stride")
    u = 0
    call sw_wrap(u, x)
    call sw_section(x, sw_block([2, 3], [5, 2]), part)
    call count_into(part)
    call expect(all([u(4:5, 0:2)] == [(i, i=1, 6)]) .and. sum(u) == 21, "sw_section")
    call sw_wrap(c_loc(u), sw_float64, [2, 2], x, strides=[6, 2])
    call count_into(x)
    call expect(u(0, 0) == 2 .and. u(2, -1) == 3, "an address with strides")

    call sw_wrap(cells%density, x)
    call count_into(x)
    call expect(all([cells%density] == [(i, i=1, 6)]) .and. all(cells%before == 0), "a component")
    call sw_wrap(cells%wave, x, stat=stat)
    call refused("not a multiple of their 16 bytes")
    call sw_wrap(cells(:, 2)%wave, x, stat=stat)
    call refused("not a multiple of their 16 bytes")
    call sw_wrap(eight, x, stat=stat)
    call refused("rank above 7")
    call sw_wrap(u(1:0, :), x)
    call count_into(x)

    seven = 0
    bytes = 0
    shorts = 0
    longs = 0
    waves = 0
    flags = .false.
    call sw_wrap(scalar, x); call count_into(x)
    call sw_wrap(flags(::2), x); call count_into(x)
    call sw_wrap(bytes(2:, ::3, :), x); call count_into(x)
    call sw_wrap(shorts(:, 2:, :, :), x); call count_into(x)
    call sw_wrap(longs(:, :, 2:, :, :), x); call count_into(x)
    call sw_wrap(waves(:, :, :, ::2, :, :), x); call count_into(x)
    call sw_wrap(seven(2:, :, :, :, ::2, :, :), x); call count_into(x)
    call expect(scalar == 1 .and. logical(all(flags .eqv. [.true., .false., .true.])), "ranks 0, 1")
    call expect(all([bytes(2:, ::3, :)] == [(i, i=1, 8)]), "rank 3")
    call expect(all([shorts(:, 2:, :, :)] == [(i, i=1, 8)]), "rank 4")
    call expect(all([longs(:, :, 2:, :, :)] == [(i, i=1, 16)]), "rank 5")
    call expect(all([waves(:, :, :, ::2, :, :)] == [(i, i=1, 16)]), "rank 6")
    call expect(all([seven(2:, :, :, :, ::2, :, :)] == [(i, i=1, 64)]), "rank 7")
  end subroutine

  subroutine moving()
    integer, target :: whole(2*ranks, 3), back(2*ranks, 3), own(-1:4, 3), pair(2)
    integer(c_int64_t), allocatable :: extents(:), own_extents(:), start(:)
    type(sw_array) :: source, target, padded, piece, split, x
    integer :: axis, dtype

    whole = reshape([(i, i=1, 6*ranks)], shape(whole))
    own = 0
    back = 0
    if (is_last) call sw_wrap(whole, source)
    call sw_wrap(back, target)
    call sw_wrap(own, padded)
    call sw_wrap(own(1:2, :), piece)
    call sw_scatter(world, source, piece, axis=1, root=ranks - 1)
    call expect(all(own(1:2, :) == whole(2*rank + 1:2*rank + 2, :)), "scatter")
    call sw_exchange_halo(world, padded, axis=1, width=2, periodic=.true.)
    call expect(all(own == whole([(modulo(2*rank + i - 1, 2*ranks) + 1, i=-1, 4)], :)), "halo")
    call sw_gather(world, piece, target, axis=1)
    call expect(all(back == merge(whole, 0, rank == 0)), "gather")
    call sw_bcast(world, target)
    call expect(all(back == whole), "bcast")

    call sw_join(world, piece, split, axis=1)
    call sw_inquire(split, extents, own_extents, start, dtype=dtype, axis=axis)
    call expect(all(extents == shape(whole)) .and. all(own_extents == [2, 3]), "join's shapes")
    call expect(all(start == [2*rank + 1, 1]) .and. axis == 1 .and. dtype == sw_int32, "join")
    call sw_free(split)
    call sw_scatter(world, source, split, root=ranks - 1)
    call sw_inquire(split, axis=axis)
    back = 0
    call sw_all_gather(world, split, target)
    call expect(axis == 2 .and. all(back == whole), "the default axis")

    pair = [rank, 2]
    call sw_wrap(pair, x)
    call sw_all_reduce(world, x, sw_op_sum)
    call expect(all(pair == [ranks*(ranks - 1)/2, 2*ranks]), "all_reduce")
  end subroutine

  subroutine reducing()
    real(c_double), target :: whole(2*ranks, 3), columns(3), number
    real(c_double) :: means(3)
    type(sw_array) :: piece, by_column, one
    type(sw_statistics) :: s
    whole = reshape([(i*i, i=1, 6*ranks)], shape(whole))
    means = sum(whole, 1)/(2*ranks)
    call sw_wrap(whole(2*rank + 1:2*rank + 2, :), piece)
    call sw_wrap(columns, by_column)
    call sw_wrap(number, one)
    call sw_sum(world, piece, one)
    call expect(number == sum(whole), "sum")
    call sw_mean(world, piece, by_column, axes=[1])
    call expect(all(abs(columns - means) < 1d-12), "mean")
    call sw_min(world, piece, by_column, axes=[1])
    call expect(all(columns == minval(whole, 1)), "min")
    call sw_max(world, piece, one, axes=[2, 1])
    call expect(number == maxval(whole), "max")
    call sw_var(world, piece, by_column, axes=[1], ddof=1)
    call expect(all(abs(columns - sum((whole - spread(means, 1, 2*ranks))**2, 1)/(2*ranks - 1)) &
                    < 1d-9), "var")
    call sw_stddev(world, piece, one)
    call sw_stats(world, piece, s)
    call expect(s%count == size(whole) .and. s%min == 1 .and. abs(s%stddev - number) < 1d-11 .and. &
                abs(number**2 - (sum(whole**2)/size(whole) - s%mean**2)) < 1d-8, "stats")
  end subroutine

  subroutine filing()
    real(c_double), target :: own(4, 3, 2), back(4, 3, 2), whole(4, 3, 2*ranks), origin(3)
    integer(c_int64_t), allocatable :: extents(:)
    character(:), allocatable :: text
    character(20) :: padded_name
    type(sw_array) :: piece, split, filled, x, none
    type(sw_file) :: file
    real(c_float) :: single
    integer(c_int64_t) :: wide
    logical :: found

    own = reshape([(24*rank + i, i=1, 24)], shape(own))
    origin = [1, 2, 3]
    padded_name = "out.h5"
    call sw_wrap(own, piece)
    call sw_wrap(back, filled)
    call sw_wrap(origin, x)
    call sw_join(world, piece, split)
    call sw_open(world, padded_name, sw_file_create, file)
    call sw_write(file, "u", split, gzip=4, chunks=[4, 1, 2], checksum=.true.)
    call sw_write_block(file, "wide", piece, sw_block([4*ranks, 3, 2], [4*rank + 1, 1, 1]))
    call sw_append(file, "series", split, axis=2)
    call sw_append(file, "series", split, axis=2)
    call sw_truncate(file, "series", 4, axis=2)
    if (ranks > 1) then
      call sw_write(file, "last", piece, stat=stat)
      call expect(stat == sw_error_collective .and. index(sw_last_error(), "write_block") > 0, &
                  "each rank's own block")
    end if
    call sw_write(file, "last", merge(piece, none, is_last), chunks=[4, 1, 2], root=ranks - 1)
    call sw_append(file, "lasts", piece, root=ranks - 1)
    call sw_set_attribute(file, "u", "units", "m/s  ")
    call sw_set_attribute(file, "u", "origin", x)
    call sw_set_attribute(file, "/", "dt", 0.25)
    call sw_set_attribute(file, "/", "cells", 2_c_int64_t**40)
    call sw_commit(file)
    call sw_close(file)

    call sw_open(world, "behind.h5", sw_file_create, file, background=.true.)
    call sw_write(file, "u", split)
    own = -own
    call sw_commit(file)
    call sw_close(file)
    own = -own

    call sw_open(world, "out.h5", sw_file_read, file)
    call sw_contains(file, "v", found)
    call sw_inquire(file, "wide", shape=extents)
    call expect(.not. found .and. all(extents == [4*ranks, 3, 2]), "looking")
    call sw_read(file, "wide", filled, axis=1)
    call expect(all(back == own), "read")
    call sw_get_attribute(file, "u", "units", text)
    call sw_get_attribute(file, "/", "dt", single)
    call sw_get_attribute(file, "/", "cells", wide)
    origin = 0
    call sw_get_attribute(file, "u", "origin", x)
    call expect(text == "m/s" .and. len(text) == 3 .and. single == 0.25 .and. origin(3) == 3 .and. &
                wide == 2_c_int64_t**40, "attributes")
    call sw_get_attribute(file, "/", "cells", i, stat)
    call refused("does not fit in 32 bits")
    call sw_close(file)

    ! Made by h5py, or by HDF5's Fortran library.
    call sw_open(world, "in.h5", sw_file_read, file)
    call sw_wrap(whole, x)
    call sw_read(file, "u", x, whole=.true.)
    call expect(all([whole] == [(i, i=1, 24*ranks)]), "reading the whole")
    back = 0
    call sw_read_block(file, "u", filled, sw_block(shape(whole), [1, 1, 2*rank + 1]))
    call expect(all(back == own), "read_block")
    call sw_close(file)
  end subroutine

  ! Each call is wrong on the last rank alone, and must fail on all.
  subroutine unpacking()
    real(c_double), target :: pair(2), matrix(3, 2)
    type(sw_array) :: x
    type(sw_file) :: file
    call sw_wrap(pair, x)
    call sw_open(world, "packed.h5", sw_file_read, file)
    call sw_read(file, "x", x, whole=.true.)
    call expect(pair(1) == 11 .and. pair(2) /= pair(2), "values are unpacked")
    call sw_close(file)
    call sw_open(world, "packed.h5", sw_file_read, file, unpack=.false.)
    call sw_read_block(file, "x", x, sw_block([2], [1]))
    call expect(all(pair == [2, -1]), "numbers as stored")
    call sw_close(file)
    call sw_wrap(matrix, x)
    call sw_open(world, "matrix.mat", sw_file_read, file)
    call sw_read(file, "x", x, whole=.true.)
    call expect(matrix(3, 1) == 31 .and. matrix(1, 2) == 12, "a MATLAB matrix has MATLAB's shape")
    call sw_close(file)
  end subroutine

  subroutine expect_counting(path, name, join_axis)
    character(*), intent(in) :: path, name
    integer, intent(in), optional :: join_axis
    real(c_double), target :: whole(4, 3)
    type(sw_array) :: x
    type(sw_file) :: file
    whole = -1
    call sw_wrap(whole, x)
    call sw_open(world, path, sw_file_read, file, join_axis=join_axis)
    call sw_read(file, name, x, whole=.true.)
    call expect(all(whole == reshape([(i, i=0, 11)], [4, 3])), path)
    call sw_close(file)
  end subroutine

  subroutine using_other_formats()
    character(10), parameter :: paths(2) = ["named.nc  ", "named.zarr"]
    real(c_double), target :: own(3, 2)
    type(sw_array) :: x, piece
    type(sw_file) :: file
    integer :: n
    call expect_counting("grid.zarr", "v")
    call expect_counting("classic.nc", "v")
    call expect_counting("table.h5", "t['mass']")
    call expect_counting("rows*.npy", "")
    call expect_counting("columns*.npy", "", join_axis=1)
    call sw_open(world, "rows*.npy", sw_file_read, file, join_axis=0, stat=stat)
    call refused("axes count from 1")

    own = reshape([(i, i=0, 5)], [3, 2])
    call sw_wrap(own, x)
    call sw_wrap(own(:, :merge(2, 0, is_last)), piece)
    do n = 1, 2
      call sw_open(world, paths(n), sw_file_create, file)
      call sw_write(file, "v", x, dimensions=["lon"], stat=stat)
      call refused("there are 1 dimensions, but the array has rank 2")
      call sw_write(file, "v", x, zstd=5, dimensions=["lon", "y  "])
      call sw_append(file, "series", x, zstd=5, dimensions=["lon ", "time"], root=ranks - 1)
      call sw_write_block(file, "block", piece, sw_block([3, 2], [1, 1]), zstd=5, &
                          dimensions=["lon", "row"])
      call sw_commit(file)
      call sw_close(file)
    end do
  end subroutine

  subroutine refusing()
    real, target :: own(4, 3)
    type(sw_array) :: x, result
    type(sw_file) :: file
    own = 0
    call sw_wrap(own, x)
    call sw_exchange_halo(world, x, axis=merge(0, 1, is_last), stat=stat)
    call refused("the axis is 0, but axes count from 1")
    call sw_sum(world, x, result, axes=[merge(3, 1, is_last)], stat=stat)
    call refused("the axis is 3, but the array has rank 2")
    call sw_gather(world, x, x, root=merge(ranks, 0, is_last), stat=stat)
    call refused("root")
    call sw_sum(world, x, x, stat=stat)
    call refused("has (3, 4) [Shapes, offsets and axes are given here as in the file")
    call sw_open(world, "refusals.h5", sw_file_create, file)
    call sw_write_block(file, "u", x, sw_block([4, 3], [merge(0, 1, is_last), 1]), stat=stat)
    call refused("indices count from 1")
    call sw_write(file, "u", x, chunks=[(1, i=1, merge(1, 2, is_last))], stat=stat)
    call refused("the chunks have 1 extents")
    call sw_commit(file, stat)
    call expect(stat == sw_ok, "a file goes on after refusals")
    call sw_close(file)
    call sw_open(world, "inner/external.h5", sw_file_read, file)
    call sw_read(file, "x", result, stat=stat)
    call expect(stat == sw_error_file, "external storage outside the folder is refused")
    call sw_close(file)
    call sw_open(world, "inner/external.h5", sw_file_read, file, allow_external=.true.)
    call sw_read(file, "x", result)
    call sw_close(file)
  end subroutine

end program fortran_test
