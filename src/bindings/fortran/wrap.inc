! The procedures of sw_wrap.
!
! These are bind(c) for the sake of sections such as cells%density, of which gfortran otherwise
! passes a temporary copy. Complex arrays come through descriptor.c.

subroutine wrap_bool(x, array, device, stream, stat) bind(c, name="")
  logical(c_bool), target :: x(..)
  include "wrap_body.inc"
  call wrap_elements(at, sw_bool, storage_size(x)/8, extents, array, device, stream, stat)
end subroutine

subroutine wrap_int8(x, array, device, stream, stat) bind(c, name="")
  integer(c_int8_t), target :: x(..)
  include "wrap_body.inc"
  call wrap_elements(at, sw_int8, storage_size(x)/8, extents, array, device, stream, stat)
end subroutine

subroutine wrap_int16(x, array, device, stream, stat) bind(c, name="")
  integer(c_int16_t), target :: x(..)
  include "wrap_body.inc"
  call wrap_elements(at, sw_int16, storage_size(x)/8, extents, array, device, stream, stat)
end subroutine

subroutine wrap_int32(x, array, device, stream, stat) bind(c, name="")
  integer(c_int32_t), target :: x(..)
  include "wrap_body.inc"
  call wrap_elements(at, sw_int32, storage_size(x)/8, extents, array, device, stream, stat)
end subroutine

subroutine wrap_int64(x, array, device, stream, stat) bind(c, name="")
  integer(c_int64_t), target :: x(..)
  include "wrap_body.inc"
  call wrap_elements(at, sw_int64, storage_size(x)/8, extents, array, device, stream, stat)
end subroutine

subroutine wrap_float32(x, array, device, stream, stat) bind(c, name="")
  real(c_float), target :: x(..)
  include "wrap_body.inc"
  call wrap_elements(at, sw_float32, storage_size(x)/8, extents, array, device, stream, stat)
end subroutine

subroutine wrap_float64(x, array, device, stream, stat) bind(c, name="")
  real(c_double), target :: x(..)
  include "wrap_body.inc"
  call wrap_elements(at, sw_float64, storage_size(x)/8, extents, array, device, stream, stat)
end subroutine

!> Called by descriptor.c, which says why.
subroutine wrap_complex(first, width, axes, extents, bytes, array, device, stream, stat) &
  bind(c, name="shardwise_fortran_wrap_complex")
  type(c_ptr), value :: first
  integer(c_int), value :: width, axes
  integer(c_int64_t), intent(in) :: extents(axes), bytes(axes)
  type(sw_array), intent(out) :: array
  integer(c_int), intent(in), optional :: device
  type(c_ptr), intent(in), optional :: stream
  integer(c_int), intent(out), optional :: stat
  call wrap_strided(first, merge(sw_complex64, sw_complex128, width == 8), width, extents, bytes, &
                    array, device, stream, stat)
end subroutine

!> `at` holds the address of the first element, then of the next one along each axis.
subroutine wrap_elements(at, dtype, width, extents, array, device, stream, stat)
  type(c_ptr), intent(in) :: at(:)
  integer, intent(in) :: dtype, width
  integer(c_int64_t), intent(in) :: extents(:)
  type(sw_array), intent(out) :: array
  integer, intent(in), optional :: device
  type(c_ptr), intent(in), optional :: stream
  integer, intent(out), optional :: stat
  integer(c_int64_t) :: bytes(size(extents))
  integer :: axis
  if (size(at) > 0) then
    do axis = 1, size(extents)
      bytes(axis) = transfer(at(axis + 1), 0_c_intptr_t) - transfer(at(1), 0_c_intptr_t)
    end do
    call wrap_strided(at(1), dtype, width, extents, bytes, array, device, stream, stat)
  else if (all(extents > 0)) then
    call refuse("sw_wrap: the array has a rank above 7; pass its address, dtype and shape", stat)
  else
    bytes = 0
    call wrap_strided(c_null_ptr, dtype, width, extents, bytes, array, device, stream, stat)
  end if
end subroutine

!> `bytes` is the distance between neighbours along each axis.
subroutine wrap_strided(first, dtype, width, extents, bytes, array, device, stream, stat)
  type(c_ptr), intent(in) :: first
  integer, intent(in) :: dtype, width
  integer(c_int64_t), intent(in) :: extents(:), bytes(:)
  type(sw_array), intent(out) :: array
  integer, intent(in), optional :: device
  type(c_ptr), intent(in), optional :: stream
  integer, intent(out), optional :: stat
  if (any(extents < 0)) then
    call refuse("sw_wrap: an assumed-size array has no last extent; pass a section of it", stat)
  else if (any(extents == 0)) then
    call wrap_address_int64(c_null_ptr, dtype, extents, array, device, stream, stat=stat)
  else if (any(extents > 1 .and. mod(bytes, int(width, c_int64_t)) /= 0)) then
    call refuse("sw_wrap: the section's elements are not a multiple of their "//decimal(width)// &
                " bytes apart; copy it to an array", stat)
  else
    call wrap_address_int64(first, dtype, extents, array, device, stream, &
                            merge(bytes/width, 1_c_int64_t, extents > 1), stat)
  end if
end subroutine

!> Local. sw_wrap(address, dtype, shape, array) is for memory that is not a Fortran array, such as a
!> device pointer. It is in Fortran's order unless there are `strides`, which count elements.
subroutine wrap_address_int64(address, dtype, shape, array, device, stream, strides, stat)
  type(c_ptr), intent(in) :: address
  integer, intent(in) :: dtype
  integer(c_int64_t), intent(in) :: shape(:)
  type(sw_array), intent(out) :: array
  integer, intent(in), optional :: device
  type(c_ptr), intent(in), optional :: stream
  integer(c_int64_t), intent(in), optional :: strides(:)
  integer, intent(out), optional :: stat
  integer(c_int64_t), target :: c_strides(size(shape))
  type(wrap_options) :: options
  options = wrap_options(c_sizeof(options), device=or_zero(device))
  if (present(stream)) options%stream = stream
  if (present(strides)) then
    if (size(strides) /= size(shape)) then
      call refuse("sw_wrap: there must be one stride for each extent", stat)
      return
    end if
    c_strides = reversed(strides)
    if (size(shape) > 0) options%strides = c_loc(c_strides)
  end if
  call finish(shardwise_wrap(address, dtype, size(shape), reversed(shape), options, array%handle), &
              stat)
end subroutine

subroutine wrap_address_int32(address, dtype, shape, array, device, stream, strides, stat)
  type(c_ptr), intent(in) :: address
  integer, intent(in) :: dtype
  integer(c_int32_t), intent(in) :: shape(:)
  type(sw_array), intent(out) :: array
  integer, intent(in), optional :: device
  type(c_ptr), intent(in), optional :: stream
  integer(c_int32_t), intent(in), optional :: strides(:)
  integer, intent(out), optional :: stat
  integer(c_int64_t), allocatable :: wide_strides(:)
  if (present(strides)) wide_strides = strides
  call wrap_address_int64(address, dtype, int(shape, c_int64_t), array, device, stream, &
                          wide_strides, stat)
end subroutine
