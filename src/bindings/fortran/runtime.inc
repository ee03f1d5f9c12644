! Starting and ending, communicators, and the stop signal.

!> sw_init(world) starts on MPI_COMM_WORLD, and starts MPI unless the caller has.
!> `gpu` is the CUDA ordinal of a GPU that the caller has already chosen.
subroutine init_world(world, device, gpu, threads, timeout, stat)
  type(sw_comm), intent(out) :: world
  integer, intent(in), optional :: device, gpu, threads
  real(c_double), intent(in), optional :: timeout
  integer, intent(out), optional :: stat
  call finish(shardwise_fortran_init(options=init_choices(device, gpu, threads, timeout), &
                                     world=world%handle), stat)
end subroutine

!> sw_init(ranks, world) starts on a communicator of `mpi`, or of `mpi_f08`.
subroutine init_mpi(ranks, world, device, gpu, threads, timeout, stat)
  integer, intent(in) :: ranks
  type(sw_comm), intent(out) :: world
  integer, intent(in), optional :: device, gpu, threads
  real(c_double), intent(in), optional :: timeout
  integer, intent(out), optional :: stat
  call finish(shardwise_fortran_init(ranks, init_choices(device, gpu, threads, timeout), &
                                     world%handle), stat)
end subroutine

subroutine init_mpi_f08(ranks, world, device, gpu, threads, timeout, stat)
  type(MPI_Comm), intent(in) :: ranks
  type(sw_comm), intent(out) :: world
  integer, intent(in), optional :: device, gpu, threads
  real(c_double), intent(in), optional :: timeout
  integer, intent(out), optional :: stat
  call init_mpi(ranks%MPI_VAL, world, device, gpu, threads, timeout, stat)
end subroutine

type(init_options) function init_choices(device, gpu, threads, timeout) result(options)
  integer, intent(in), optional :: device, gpu, threads
  real(c_double), intent(in), optional :: timeout
  options = init_options(c_sizeof(options), device=or_zero(device), threads=or_zero(threads), &
                         has_gpu=c_flag(present(gpu)), gpu=or_zero(gpu))
  if (present(timeout)) options%timeout = timeout
end function

!> Local. Tells the others that this rank has left, and frees every sw_comm.
subroutine sw_finalize(stat)
  integer, intent(out), optional :: stat
  call finish(shardwise_finalize(), stat)
end subroutine

!> Local. The message of the latest call that failed on this thread.
function sw_last_error() result(message)
  character(:), allocatable :: message
  call copy_text(shardwise_last_error(), message)
end function

!> Local. The CUDA ordinal of this rank's GPU, from 0; -1 if the job is on the CPU.
subroutine sw_gpu(ordinal, stat)
  integer, intent(out) :: ordinal
  integer, intent(out), optional :: stat
  ordinal = -1
  call finish(shardwise_gpu(ordinal), stat)
end subroutine

!> Local; call it before MPI_Init. Leaves this process the one GPU of its local rank.
subroutine sw_bind_gpu(stat)
  integer, intent(out), optional :: stat
  call finish(shardwise_bind_gpu(), stat)
end subroutine

!> Local. Begins a named region of the profile on this thread, which is also an NVTX range.
subroutine sw_region_begin(name, stat)
  character(*), intent(in) :: name
  integer, intent(out), optional :: stat
  call finish(shardwise_region_begin(c_text(name)), stat)
end subroutine

!> Local. Ends the innermost region that this thread has begun.
subroutine sw_region_end(stat)
  integer, intent(out), optional :: stat
  call finish(shardwise_region_end(), stat)
end subroutine

!> Collective over `ranks`, a communicator of `mpi` or of `mpi_f08`.
subroutine comm_create_mpi(ranks, comm, stat)
  integer, intent(in) :: ranks
  type(sw_comm), intent(out) :: comm
  integer, intent(out), optional :: stat
  call finish(shardwise_fortran_comm_create(ranks, comm%handle), stat)
end subroutine

subroutine comm_create_mpi_f08(ranks, comm, stat)
  type(MPI_Comm), intent(in) :: ranks
  type(sw_comm), intent(out) :: comm
  integer, intent(out), optional :: stat
  call comm_create_mpi(ranks%MPI_VAL, comm, stat)
end subroutine

!> Collective. Frees a communicator that sw_comm_create has made.
subroutine free_comm(comm, stat)
  type(sw_comm), intent(inout) :: comm
  integer, intent(out), optional :: stat
  call finish(shardwise_comm_free(comm%handle), stat)
end subroutine

!> Local. Gives this rank's number, the number of ranks, and this rank's number on its host.
subroutine inquire_comm(comm, rank, size, local_rank, stat)
  type(sw_comm), intent(in) :: comm
  integer, intent(out), optional :: rank, size, local_rank, stat
  call finish(shardwise_comm_inquire(comm%handle, rank, size, local_rank), stat)
end subroutine

!> Collective. Fails on all ranks, with that rank's `message`, unless `ok` holds on every one.
subroutine sw_agree(comm, ok, message, stat)
  type(sw_comm), intent(in) :: comm
  logical, intent(in) :: ok
  character(*), intent(in) :: message
  integer, intent(out), optional :: stat
  integer(c_int) :: status
  if (ok) then
    status = shardwise_agree(comm%handle)
  else
    status = shardwise_agree(comm%handle, c_text(message))
  end if
  call hand_over(status, stat)
end subroutine

!> Local. Catches the signals of these numbers, or else SIGTERM and SIGUSR1, until it is freed.
subroutine sw_stop_create(comm, stop, signals, stat)
  type(sw_comm), intent(in) :: comm
  type(sw_stop), intent(out) :: stop
  integer, intent(in), optional :: signals(:)
  integer, intent(out), optional :: stat
  if (present(signals)) then
    call finish(shardwise_stop_create(comm%handle, size(signals), signals, stop%handle), stat)
  else
    call finish(shardwise_stop_create(comm%handle, 0, [0], stop%handle), stat)
  end if
end subroutine

!> Collective. True once any rank has had one of the signals.
subroutine sw_stop_requested(stop, requested, stat)
  type(sw_stop), intent(in) :: stop
  logical, intent(out) :: requested
  integer, intent(out), optional :: stat
  integer(c_int) :: answer
  answer = 0
  call finish(shardwise_stop_requested(stop%handle, answer), stat)
  requested = answer /= 0
end subroutine

!> Local. Puts the earlier signal handlers back.
subroutine free_stop(stop, stat)
  type(sw_stop), intent(inout) :: stop
  integer, intent(out), optional :: stat
  call finish(shardwise_stop_free(stop%handle), stat)
end subroutine
