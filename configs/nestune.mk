# Applies saved schedules in a Make build. Include this file, list NAME.tuned.o in place of NAME.o, and link with
# $(TUNE_LDLIBS).
#
#   NAME.tuned.o                    from NAME.yaml, and NAME.c or NAME.ir. It replaces the whole of NAME.c
#   NAME.tuned.h, NAME.tuned.f90    declare the kernels of NAME.ir

tune_prefix := $(dir $(lastword $(MAKEFILE_LIST)))..
ifeq ($(origin TUNE),undefined)
TUNE := $(firstword $(wildcard $(tune_prefix)/bin/tune $(tune_prefix)/build/tune) tune)
endif
# More options for `tune apply`, such as --cpu znver4.
TUNEFLAGS ?=
TUNE_LDLIBS ?= -fopenmp -lm -ldl

# Sets the shell's arguments to the compiler flags that change what the source says. The shell splits the words, since
# a definition may hold spaces.
tune_source_flags = set --; joined=; for flag in $(CPPFLAGS) $(CFLAGS); do \
  flag=$$joined$$flag; joined=; \
  case $$flag in \
  -[IDU]) joined=$$flag ;; \
  -isystem | -iquote) joined=-I ;; \
  -include) joined=--include= ;; \
  -isystem*) set -- "$$@" "-I$${flag\#-isystem}" ;; \
  -iquote*) set -- "$$@" "-I$${flag\#-iquote}" ;; \
  -[IDU]* | --include=*) set -- "$$@" "$$flag" ;; \
  esac; done

tune_linked = $(patsubst --link=%,%,$(filter --link=%,$(subst --link ,--link=,$(strip $(TUNEFLAGS)))))

# NAME.tuned.c.d lists the headers and the linked files, for the next build.
%.tuned.c: %.c %.yaml
	@$(CC) $(CPPFLAGS) $(CFLAGS) -M -MP -MT $@ $< $(tune_linked) -MF - >$@.new && mv $@.new $@.d
	@$(tune_source_flags); set -x; $(TUNE) apply $< $(word 2,$^) "$$@" $(TUNEFLAGS) -o $@

# The kernel is optimised even if CFLAGS names no level.
%.tuned.o: %.tuned.c %.c
	$(CC) -O2 -iquote $(dir $(word 2,$^)) $(CPPFLAGS) $(CFLAGS) -fopenmp -c $< -o $@

%.tuned.o %.tuned.h: %.ir %.yaml
	$(TUNE) apply $< $(word 2,$^) $(TUNEFLAGS) -o $*.tuned.o --header $*.tuned.h

%.tuned.f90: %.ir %.yaml
	$(TUNE) apply $< $(word 2,$^) $(TUNEFLAGS) -o $@.ir --header $@
	@rm $@.ir

.PRECIOUS: %.tuned.c

# These rules must not become the default goal.
tune_goal := $(.DEFAULT_GOAL)
-include $(shell find . -name '*.tuned.c.d')
.DEFAULT_GOAL := $(tune_goal)
