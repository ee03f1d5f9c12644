! Looking at arrays, and moving them between ranks. The root is rank 0 unless it is given.

!> Local. A new array for a box of a piece. Of wrapped memory it is the same memory.
subroutine sw_section(piece, block, section, stat)
  type(sw_array), intent(in) :: piece
  type(sw_block), intent(in) :: block
  type(sw_array), intent(out) :: section
  integer, intent(out), optional :: stat
  if (refused_block("sw_section", block, stat)) return
  call finish(shardwise_section(piece%handle, size(block%shape), reversed(block%start - 1), &
                                reversed(block%shape), section%handle), stat)
end subroutine

!> Local. Copies this rank's elements.
subroutine sw_copy(x, result, stat)
  type(sw_array), intent(in) :: x
  type(sw_array), intent(inout) :: result
  integer, intent(out), optional :: stat
  call finish(shardwise_copy(x%handle, result%handle), stat)
end subroutine

!> Local. Frees the array. Wrapped memory stays the caller's.
subroutine free_array(array, stat)
  type(sw_array), intent(inout) :: array
  integer, intent(out), optional :: stat
  call finish(shardwise_array_free(array%handle), stat)
end subroutine

!> Local. `start` is the global index of this rank's first element. `axis` is the split axis, or 0.
subroutine inquire_array(x, shape, local_shape, start, dtype, device, axis, stat)
  type(sw_array), intent(in) :: x
  integer(c_int64_t), allocatable, intent(out), optional :: shape(:), local_shape(:), start(:)
  integer, intent(out), optional :: dtype, device, axis, stat
  type(array_info) :: info
  info%size = c_sizeof(info)
  call finish(shardwise_array_inquire(x%handle, info), stat)
  if (present(shape)) shape = reversed(info%shape(:info%ndim))
  if (present(local_shape)) local_shape = reversed(info%local_shape(:info%ndim))
  if (present(start)) start = reversed(info%local_offset(:info%ndim)) + 1
  if (present(dtype)) dtype = info%dtype
  if (present(device)) device = info%device
  if (present(axis)) axis = merge(info%ndim - info%split_axis, 0, info%split_axis >= 0)
end subroutine

!> Collective. A new split array whose shards are the pieces. No element moves.
subroutine sw_join(comm, piece, joined, axis, stat)
  type(sw_comm), intent(in) :: comm
  type(sw_array), intent(in) :: piece
  type(sw_array), intent(out) :: joined
  integer, intent(in), optional :: axis
  integer, intent(out), optional :: stat
  if (refused_axis("sw_join", comm, axis, stat, piece)) return
  call finish(shardwise_join(comm%handle, piece%handle, c_axis(axis), joined%handle), stat)
end subroutine

!> Collective. Cuts the root's `whole` to fit the ranks' results, or evenly into a new split array.
subroutine sw_scatter(comm, whole, result, axis, root, stat)
  type(sw_comm), intent(in) :: comm
  type(sw_array), intent(in) :: whole
  type(sw_array), intent(inout) :: result
  integer, intent(in), optional :: axis, root
  integer, intent(out), optional :: stat
  if (refused_axis("sw_scatter", comm, axis, stat)) return
  call finish(shardwise_scatter(comm%handle, whole%handle, c_axis(axis), or_zero(root), &
                                result%handle), stat)
end subroutine

!> Collective. `x` is read on the root, and is the result on the other ranks.
subroutine sw_bcast(comm, x, root, stat)
  type(sw_comm), intent(in) :: comm
  type(sw_array), intent(inout) :: x
  integer, intent(in), optional :: root
  integer, intent(out), optional :: stat
  call finish(shardwise_bcast(comm%handle, x%handle, or_zero(root)), stat)
end subroutine

!> Collective. On the root, the whole of a split array, or the pieces concatenated along `axis`.
subroutine sw_gather(comm, x, result, axis, root, stat)
  type(sw_comm), intent(in) :: comm
  type(sw_array), intent(in) :: x
  type(sw_array), intent(inout) :: result
  integer, intent(in), optional :: axis, root
  integer, intent(out), optional :: stat
  if (refused_axis("sw_gather", comm, axis, stat, x)) return
  call finish(shardwise_gather(comm%handle, x%handle, c_axis(axis), or_zero(root), result%handle), &
              stat)
end subroutine

!> Collective. Gives every rank what sw_gather gives the root.
subroutine sw_all_gather(comm, x, result, axis, stat)
  type(sw_comm), intent(in) :: comm
  type(sw_array), intent(in) :: x
  type(sw_array), intent(inout) :: result
  integer, intent(in), optional :: axis
  integer, intent(out), optional :: stat
  if (refused_axis("sw_all_gather", comm, axis, stat, x)) return
  call finish(shardwise_all_gather(comm%handle, x%handle, c_axis(axis), result%handle), stat)
end subroutine

!> Collective. Fills the ghost cells, `width` (or 1) at each end of `axis`, from the other ranks.
subroutine sw_exchange_halo(comm, padded, axis, width, periodic, stat)
  type(sw_comm), intent(in) :: comm
  type(sw_array), intent(in) :: padded
  integer, intent(in), optional :: axis, width
  logical, intent(in), optional :: periodic
  integer, intent(out), optional :: stat
  type(halo_options) :: options
  if (refused_axis("sw_exchange_halo", comm, axis, stat, padded)) return
  options = halo_options(c_sizeof(options), c_flag(periodic))
  call finish(shardwise_exchange_halo(comm%handle, padded%handle, c_axis(axis), &
                                      merge(or_zero(width), 1, present(width)), options), stat)
end subroutine
