program main
  use, intrinsic :: iso_c_binding
  use heat_tuned
  implicit none
  integer(c_int64_t), parameter :: nx = 13, ny = 7
  real(c_double) :: old(0:nx + 1, 0:ny + 1), new(0:nx + 1, 0:ny + 1), expected(0:nx + 1, 0:ny + 1)
  integer :: i

  old = reshape([(real(i * i, c_double), i = 1, size(old))], shape(old))
  new = -1
  expected = -1
  expected(1:nx, 1:ny) = old(0:nx - 1, 1:ny) + 2 * old(2:nx + 1, 1:ny) + 4 * old(1:nx, 0:ny - 1) + 8 * old(1:nx, 2:ny + 1)
  call heat(nx, ny, old, new)
  print '(i0)', count(abs(new - expected) > 0)
  call heat(nx, ny, old, new, 9.0_c_double)
  print '(i0)', count(abs(new - expected) > 0)
end program
