# A Fortran program that calls a stencil on column-major arrays with halos.
include nestune.mk

program: heat.tuned.f90 main.f90 heat.tuned.o
	gfortran -std=f2018 -Wall -Werror $^ $(TUNE_LDLIBS) -o $@
