! Reductions. All are collective.

!> Collective. Combines pieces of one shape element by element, into `result` or else in place.
subroutine sw_all_reduce(comm, piece, op, result, stat)
  type(sw_comm), intent(in) :: comm
  type(sw_array), intent(in) :: piece
  integer, intent(in) :: op
  type(sw_array), intent(inout), optional :: result
  integer, intent(out), optional :: stat
  type(c_ptr) :: filled
  filled = piece%handle
  if (present(result)) filled = result%handle
  call finish(shardwise_all_reduce(comm%handle, piece%handle, op, filled), stat)
  if (present(result)) result%handle = filled
end subroutine

!> Collective. Computes the statistics of a real split array, or of pieces of any shapes, in one
!> pass over memory.
subroutine sw_stats(comm, x, statistics, stat)
  type(sw_comm), intent(in) :: comm
  type(sw_array), intent(in) :: x
  type(sw_statistics), intent(out) :: statistics
  integer, intent(out), optional :: stat
  type(c_statistics) :: found
  found%size = c_sizeof(found)
  call finish(shardwise_stats(comm%handle, x%handle, found), stat)
  statistics = sw_statistics(found%count, found%nans, found%min, found%max, found%mean, &
                             found%stddev)
end subroutine

!> Collective. Sums a split array over `axes`, or over all. Pieces are summed over the ranks too.
subroutine sw_sum(comm, x, result, axes, keepdims, stat)
  type(sw_comm), intent(in) :: comm
  type(sw_array), intent(in) :: x
  type(sw_array), intent(inout) :: result
  integer, intent(in), optional :: axes(:)
  logical, intent(in), optional :: keepdims
  integer, intent(out), optional :: stat
  call reduce_with(shardwise_sum, "sw_sum", comm, x, result, axes, keepdims, stat)
end subroutine

!> Collective. Like sw_sum, for the mean.
subroutine sw_mean(comm, x, result, axes, keepdims, stat)
  type(sw_comm), intent(in) :: comm
  type(sw_array), intent(in) :: x
  type(sw_array), intent(inout) :: result
  integer, intent(in), optional :: axes(:)
  logical, intent(in), optional :: keepdims
  integer, intent(out), optional :: stat
  call reduce_with(shardwise_mean, "sw_mean", comm, x, result, axes, keepdims, stat)
end subroutine

!> Collective. Like sw_sum, for the minimum.
subroutine sw_min(comm, x, result, axes, keepdims, stat)
  type(sw_comm), intent(in) :: comm
  type(sw_array), intent(in) :: x
  type(sw_array), intent(inout) :: result
  integer, intent(in), optional :: axes(:)
  logical, intent(in), optional :: keepdims
  integer, intent(out), optional :: stat
  call reduce_with(shardwise_min, "sw_min", comm, x, result, axes, keepdims, stat)
end subroutine

!> Collective. Like sw_sum, for the maximum.
subroutine sw_max(comm, x, result, axes, keepdims, stat)
  type(sw_comm), intent(in) :: comm
  type(sw_array), intent(in) :: x
  type(sw_array), intent(inout) :: result
  integer, intent(in), optional :: axes(:)
  logical, intent(in), optional :: keepdims
  integer, intent(out), optional :: stat
  call reduce_with(shardwise_max, "sw_max", comm, x, result, axes, keepdims, stat)
end subroutine

!> Collective. Like sw_sum, for the variance. The divisor is the count less `ddof`.
subroutine sw_var(comm, x, result, axes, keepdims, ddof, stat)
  type(sw_comm), intent(in) :: comm
  type(sw_array), intent(in) :: x
  type(sw_array), intent(inout) :: result
  integer, intent(in), optional :: axes(:), ddof
  logical, intent(in), optional :: keepdims
  integer, intent(out), optional :: stat
  call reduce_with(shardwise_var, "sw_var", comm, x, result, axes, keepdims, stat, ddof)
end subroutine

!> Collective. Like sw_sum, for the standard deviation. The divisor is the count less `ddof`.
subroutine sw_stddev(comm, x, result, axes, keepdims, ddof, stat)
  type(sw_comm), intent(in) :: comm
  type(sw_array), intent(in) :: x
  type(sw_array), intent(inout) :: result
  integer, intent(in), optional :: axes(:), ddof
  logical, intent(in), optional :: keepdims
  integer, intent(out), optional :: stat
  call reduce_with(shardwise_stddev, "sw_stddev", comm, x, result, axes, keepdims, stat, ddof)
end subroutine

subroutine reduce_with(reduction, name, comm, x, result, axes, keepdims, stat, ddof)
  procedure(c_reduction) :: reduction
  character(*), intent(in) :: name
  type(sw_comm), intent(in) :: comm
  type(sw_array), intent(in) :: x
  type(sw_array), intent(inout) :: result
  integer, intent(in), optional :: axes(:), ddof
  logical, intent(in), optional :: keepdims
  integer, intent(out), optional :: stat
  integer(c_int), allocatable, target :: c_axes(:)
  type(reduce_options) :: options
  integer :: i
  options = reduce_options(c_sizeof(options), ddof=real(or_zero(ddof), c_double), &
                           keepdims=c_flag(keepdims))
  if (present(axes)) then
    do i = 1, size(axes)
      if (refused_axis(name, comm, axes(i), stat, x)) return
    end do
    c_axes = [-axes, 0]  ! An empty list needs an address too.
    options%axes = c_loc(c_axes)
    options%axis_count = size(axes)
  end if
  call finish(reduction(comm%handle, x%handle, options, result%handle), stat)
end subroutine
