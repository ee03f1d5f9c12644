! Process grids. Dimension d of the Cartesian communicator cuts the axis `axes(d)`.

!> Collective. A new split array whose blocks are the pieces. No element moves. Dimension d of the
!> Cartesian communicator cuts the axis `axes(d)`. To append the result as a time step, wrap the
!> block with a time axis of extent 1, such as `u(1:nx, 1:ny, 1:1)`.
subroutine sw_grid_join(cartesian, piece, axes, joined, stat)
  type(sw_comm), intent(in) :: cartesian
  type(sw_array), intent(in) :: piece
  integer, intent(in) :: axes(:)
  type(sw_array), intent(out) :: joined
  integer, intent(out), optional :: stat
  if (refused_sides("sw_grid_join", cartesian, axes, stat)) return
  call finish(shardwise_grid_join(cartesian%handle, piece%handle, size(axes), -axes, &
                                  joined%handle), stat)
end subroutine

!> Collective. Fills the ghost cells of the pieces, `widths(d)` or 1 at each end of `axes(d)`.
!> Corners are filled too, and the communicator says which dimensions are periodic.
subroutine sw_grid_exchange_halo(cartesian, padded, axes, widths, stat)
  type(sw_comm), intent(in) :: cartesian
  type(sw_array), intent(in) :: padded(:)
  integer, intent(in) :: axes(:)
  integer, intent(in), optional, contiguous :: widths(:)
  integer, intent(out), optional :: stat
  if (refused_sides("sw_grid_exchange_halo", cartesian, axes, stat, widths)) return
  call finish(shardwise_grid_exchange_halo(cartesian%handle, size(padded), padded, size(axes), &
                                           -axes, widths), stat)
end subroutine

!> Collective. Starts that exchange, which sw_finish_halo completes.
subroutine sw_grid_start_halo(cartesian, padded, axes, halo, widths, stat)
  type(sw_comm), intent(in) :: cartesian
  type(sw_array), intent(in) :: padded(:)
  integer, intent(in) :: axes(:)
  type(sw_halo), intent(out) :: halo
  integer, intent(in), optional, contiguous :: widths(:)
  integer, intent(out), optional :: stat
  if (refused_sides("sw_grid_start_halo", cartesian, axes, stat, widths)) return
  call finish(shardwise_grid_start_halo(cartesian%handle, size(padded), padded, size(axes), &
                                        -axes, widths, halo%handle), stat)
end subroutine

!> Local. Waits for the neighbours' cells and stores them.
subroutine sw_finish_halo(halo, stat)
  type(sw_halo), intent(inout) :: halo
  integer, intent(out), optional :: stat
  call finish(shardwise_finish_halo(halo%handle), stat)
end subroutine

!> Whether the collective call `name` has been refused because of its axes or widths.
logical function refused_sides(name, comm, axes, stat, widths)
  character(*), intent(in) :: name
  type(sw_comm), intent(in) :: comm
  integer, intent(in) :: axes(:)
  integer, intent(inout), optional :: stat
  integer, intent(in), optional :: widths(:)
  refused_sides = refused_axis(name, comm, minval(axes), stat)
  if (refused_sides .or. .not. present(widths)) return
  refused_sides = size(widths) /= size(axes)
  if (refused_sides) call refuse(name//": give one width for each axis", stat, comm)
end function
