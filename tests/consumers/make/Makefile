# A C program whose blur.c is tuned. An installed fragment is found as plain nestune.mk.
include nestune.mk

CPPFLAGS = -I include -DSCALE=7 -U SCALE -DSCALE="1 + 1" -include weight.h
CFLAGS = -O2 -MMD -Wall -Wextra -Werror
TUNEFLAGS = --link gain.c

program: main.o gain.o blur.tuned.o
	$(CC) $^ $(TUNE_LDLIBS) -o $@
