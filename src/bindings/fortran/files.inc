! Files. Every call is collective but sw_close.

!> Collective. Opens a file. `mode` is sw_file_read, sw_file_create or sw_file_update.
!> `allow_external` permits reading datasets whose external storage names a file outside this file's
!> folder. Without `unpack`, netCDF variables read as netCDF's readers give them; .false. gives the
!> numbers as stored, and .true. applies netCDF's attributes to every dataset that has them.
!> `join_axis` is the axis along which the files of a pattern are joined; without it, that is the
!> unlimited one or else the last. With `background`, a write returns once it holds a copy of the
!> values, and sw_commit waits for them.
subroutine sw_open(comm, path, mode, file, in_place, collective, stat, allow_external, unpack, &
                   join_axis, background)
  type(sw_comm), intent(in) :: comm
  character(*), intent(in) :: path
  integer, intent(in) :: mode
  type(sw_file), intent(out) :: file
  logical, intent(in), optional :: in_place, collective, allow_external, unpack, background
  integer, intent(out), optional :: stat
  integer, intent(in), optional :: join_axis
  type(file_options) :: options
  if (refused_axis("sw_open", comm, join_axis, stat)) return
  options = file_options(c_sizeof(options), c_flag(in_place), c_flag(collective), &
                         int(c_flag(allow_external), c_int64_t))
  if (present(unpack)) options%unpack = merge(1, 2, unpack)
  options%has_join_axis = c_flag(present(join_axis))
  options%join_axis = c_axis(join_axis)
  options%background = c_flag(background)
  file%comm = comm
  call finish(shardwise_file_open(comm%handle, c_text(path), mode, options, file%handle), stat)
end subroutine

!> Collective. Makes all changes so far durable, at one stroke.
subroutine sw_commit(file, stat)
  type(sw_file), intent(in) :: file
  integer, intent(out), optional :: stat
  call finish(shardwise_file_commit(file%handle), stat)
end subroutine

!> Local. Drops what has not been committed, with a warning.
subroutine sw_close(file, stat)
  type(sw_file), intent(inout) :: file
  integer, intent(out), optional :: stat
  call finish(shardwise_file_close(file%handle), stat)
end subroutine

!> Collective. Says whether the file has a dataset or group of that name.
subroutine sw_contains(file, name, found, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name
  logical, intent(out) :: found
  integer, intent(out), optional :: stat
  integer(c_int) :: answer
  answer = 0
  call finish(shardwise_file_contains(file%handle, c_text(name), answer), stat)
  found = answer /= 0
end subroutine

!> Collective. Gives the shape and dtype that a read of the dataset gives.
subroutine inquire_dataset(file, name, shape, dtype, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name
  integer(c_int64_t), allocatable, intent(out), optional :: shape(:)
  integer, intent(out), optional :: dtype, stat
  type(array_info) :: info
  info%size = c_sizeof(info)
  call finish(shardwise_file_inquire(file%handle, c_text(name), info), stat)
  if (present(shape)) shape = reversed(info%shape(:info%ndim))
  if (present(dtype)) dtype = info%dtype
end subroutine

!> Collective. Stores a split array as one dataset. An unsplit one, here and in sw_append, must be
!> the same on every rank, unless `root` names the one rank whose `x` is read. `dimensions` names
!> the axes of `x` in Fortran's order, as netCDF's Fortran interface does.
subroutine sw_write(file, name, x, gzip, chunks, checksum, overwrite, stat, root, zstd, dimensions)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name
  type(sw_array), intent(in) :: x
  integer, intent(in), optional :: gzip, chunks(:), root, zstd
  logical, intent(in), optional :: checksum, overwrite
  integer, intent(out), optional :: stat
  character(*), intent(in), optional :: dimensions(:)
  type(axis_lists), target :: lists
  type(write_options) :: options
  options = write_choices(gzip, zstd, checksum, overwrite, root)
  if (refused_lists("sw_write", file, x, chunks, dimensions, lists, options, stat)) return
  call finish(shardwise_write(file%handle, c_text(name), x%handle, options), stat)
end subroutine

!> Collective. Stores one dataset from each rank's block of it. Overlaps and gaps are refused.
subroutine sw_write_block(file, name, piece, block, gzip, chunks, checksum, overwrite, stat, zstd, &
                          dimensions)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name
  type(sw_array), intent(in) :: piece
  type(sw_block), intent(in) :: block
  integer, intent(in), optional :: gzip, chunks(:), zstd
  logical, intent(in), optional :: checksum, overwrite
  integer, intent(out), optional :: stat
  character(*), intent(in), optional :: dimensions(:)
  type(axis_lists), target :: lists
  type(write_options) :: options
  options = write_choices(gzip, zstd, checksum, overwrite)
  if (refused_block("sw_write_block", block, stat, file%comm)) return
  if (refused_lists("sw_write_block", file, piece, chunks, dimensions, lists, options, stat)) return
  call finish(shardwise_write_block(file%handle, c_text(name), piece%handle, size(block%shape), &
                                    reversed(block%shape), reversed(block%start - 1), options), &
              stat)
end subroutine

!> Collective. Adds `x` at the end of `axis`, making the dataset if there is none.
subroutine sw_append(file, name, x, axis, gzip, chunks, checksum, stat, root, zstd, dimensions)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name
  type(sw_array), intent(in) :: x
  integer, intent(in), optional :: axis, gzip, chunks(:), root, zstd
  logical, intent(in), optional :: checksum
  integer, intent(out), optional :: stat
  character(*), intent(in), optional :: dimensions(:)
  type(axis_lists), target :: lists
  type(write_options) :: options
  options = write_choices(gzip, zstd, checksum, root=root)
  if (refused_axis("sw_append", file%comm, axis, stat, x)) return
  if (refused_lists("sw_append", file, x, chunks, dimensions, lists, options, stat)) return
  call finish(shardwise_append(file%handle, c_text(name), x%handle, c_axis(axis), options), stat)
end subroutine

!> Collective. Shortens an axis along which entries were appended to its first `extent`.
subroutine sw_truncate(file, name, extent, axis, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name
  integer, intent(in) :: extent
  integer, intent(in), optional :: axis
  integer, intent(out), optional :: stat
  if (refused_axis("sw_truncate", file%comm, axis, stat)) return
  call finish(shardwise_truncate(file%handle, c_text(name), c_axis(axis), int(extent, c_int64_t)), &
              stat)
end subroutine

!> Collective. Reads a dataset, cut along `axis` as sw_scatter would cut it, or `whole` on every
!> rank.
subroutine sw_read(file, name, result, axis, whole, device, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name
  type(sw_array), intent(inout) :: result
  integer, intent(in), optional :: axis, device
  logical, intent(in), optional :: whole
  integer, intent(out), optional :: stat
  type(read_options) :: options
  if (refused_axis("sw_read", file%comm, axis, stat)) return
  options = read_options(c_sizeof(options), c_flag(whole), or_zero(device))
  call finish(shardwise_read(file%handle, c_text(name), c_axis(axis), options, result%handle), stat)
end subroutine

!> Collective. Fills `piece`, whatever blocks were written. Blocks may overlap, or leave gaps.
subroutine sw_read_block(file, name, piece, block, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name
  type(sw_array), intent(in) :: piece
  type(sw_block), intent(in) :: block
  integer, intent(out), optional :: stat
  if (refused_block("sw_read_block", block, stat, file%comm)) return
  call finish(shardwise_read_block(file%handle, c_text(name), piece%handle, size(block%shape), &
                                   reversed(block%shape), reversed(block%start - 1)), stat)
end subroutine

type(write_options) function write_choices(gzip, zstd, checksum, overwrite, root) result(options)
  integer, intent(in), optional :: gzip, zstd, root
  logical, intent(in), optional :: checksum, overwrite
  options = write_options(c_sizeof(options), gzip=int(or_zero(gzip), c_int64_t), &
                          checksum=c_flag(checksum), overwrite=c_flag(overwrite), &
                          has_root=c_flag(present(root)), root=or_zero(root), &
                          zstd=int(or_zero(zstd), c_int64_t))
end function

!> Whether the call `name` has been refused because of its chunks or dimensions. If not, `options`
!> has them.
logical function refused_lists(name, file, x, chunks, dimensions, lists, options, stat)
  character(*), intent(in) :: name
  type(sw_file), intent(in) :: file
  type(sw_array), intent(in) :: x
  integer, intent(in), optional :: chunks(:)
  character(*), intent(in), optional :: dimensions(:)
  type(axis_lists), intent(inout), target :: lists
  type(write_options), intent(inout) :: options
  integer, intent(inout), optional :: stat
  integer :: axes, axis, i
  refused_lists = .false.
  if (.not. (present(chunks) .or. present(dimensions))) return
  axes = axes_of(x)
  if (axes < 0) return
  refused_lists = .true.
  if (present(chunks)) then
    if (size(chunks) /= axes) then
      call refuse(name//": the chunks have "//decimal(size(chunks))// &
                  " extents, but the array has rank "//decimal(axes), stat, file%comm)
      return
    end if
    lists%chunks(:axes) = reversed(int(chunks, c_int64_t))
    options%chunks = c_loc(lists%chunks(1))
  end if
  if (present(dimensions)) then
    if (size(dimensions) /= axes) then
      call refuse(name//": there are "//decimal(size(dimensions))// &
                  " dimensions, but the array has rank "//decimal(axes), stat, file%comm)
      return
    end if
    allocate (lists%letters(len(dimensions) + 1, axes), source=c_null_char)
    do axis = 1, axes
      do i = 1, len_trim(dimensions(axis))
        lists%letters(i, axis) = dimensions(axis)(i:i)
      end do
      lists%names(axes + 1 - axis) = c_loc(lists%letters(1, axis))
    end do
    options%dimensions = c_loc(lists%names(1))
  end if
  refused_lists = .false.
end function
