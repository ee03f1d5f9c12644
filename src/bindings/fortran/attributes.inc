! The procedures of sw_set_attribute and sw_get_attribute.

subroutine set_int32(file, name, key, value, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name, key
  integer(c_int32_t), intent(in) :: value
  integer, intent(out), optional :: stat
  call set_int64(file, name, key, int(value, c_int64_t), stat)
end subroutine

subroutine set_int64(file, name, key, value, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name, key
  integer(c_int64_t), intent(in) :: value
  integer, intent(out), optional :: stat
  call finish(shardwise_set_integer(file%handle, c_text(name), c_text(key), value), stat)
end subroutine

subroutine set_float32(file, name, key, value, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name, key
  real(c_float), intent(in) :: value
  integer, intent(out), optional :: stat
  call set_float64(file, name, key, real(value, c_double), stat)
end subroutine

subroutine set_float64(file, name, key, value, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name, key
  real(c_double), intent(in) :: value
  integer, intent(out), optional :: stat
  call finish(shardwise_set_real(file%handle, c_text(name), c_text(key), value), stat)
end subroutine

subroutine set_text(file, name, key, value, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name, key
  character(*), intent(in) :: value
  integer, intent(out), optional :: stat
  call finish(shardwise_set_text(file%handle, c_text(name), c_text(key), c_text(value)), stat)
end subroutine

subroutine set_array(file, name, key, value, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name, key
  type(sw_array), intent(in) :: value
  integer, intent(out), optional :: stat
  call finish(shardwise_set_attribute(file%handle, c_text(name), c_text(key), value%handle), stat)
end subroutine

subroutine get_int32(file, name, key, value, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name, key
  integer(c_int32_t), intent(out) :: value
  integer, intent(out), optional :: stat
  integer(c_int64_t) :: wide
  value = 0
  call get_int64(file, name, key, wide, stat)
  if (wide > huge(value) .or. wide < -1_c_int64_t - huge(value)) then
    call refuse("sw_get_attribute: '"//trim(key)//"' does not fit in 32 bits", stat)
  else
    value = int(wide, c_int32_t)
  end if
end subroutine

subroutine get_int64(file, name, key, value, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name, key
  integer(c_int64_t), intent(out) :: value
  integer, intent(out), optional :: stat
  value = 0
  call finish(shardwise_get_integer(file%handle, c_text(name), c_text(key), value), stat)
end subroutine

subroutine get_float32(file, name, key, value, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name, key
  real(c_float), intent(out) :: value
  integer, intent(out), optional :: stat
  real(c_double) :: wide
  call get_float64(file, name, key, wide, stat)
  value = real(wide, c_float)
end subroutine

subroutine get_float64(file, name, key, value, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name, key
  real(c_double), intent(out) :: value
  integer, intent(out), optional :: stat
  value = 0
  call finish(shardwise_get_real(file%handle, c_text(name), c_text(key), value), stat)
end subroutine

subroutine get_text(file, name, key, value, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name, key
  character(:), allocatable, intent(out) :: value
  integer, intent(out), optional :: stat
  type(c_ptr) :: text
  text = c_null_ptr
  call finish(shardwise_get_text(file%handle, c_text(name), c_text(key), text), stat)
  value = ""
  if (c_associated(text)) call copy_text(text, value)
end subroutine

subroutine get_array(file, name, key, value, stat)
  type(sw_file), intent(in) :: file
  character(*), intent(in) :: name, key
  type(sw_array), intent(inout) :: value
  integer, intent(out), optional :: stat
  call finish(shardwise_get_attribute(file%handle, c_text(name), c_text(key), value%handle), stat)
end subroutine
