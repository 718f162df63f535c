/* A shared library needs the system's linker, which the C compiler knows how to run. */
#include "backends/cpu.h"
#include "backends/exports.h"
#include "ir/file.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static bool run_linker(const char *compiler, const char *object, const char *library, Diagnostic *diagnostic) {
  /* The start files do nothing for us, and would make the bytes depend on the compiler. */
  const char *arguments[] = {compiler,          "-shared", "-nostartfiles", "-o",   library, object,
                             "-Wl,--as-needed", "-lgomp",  "-lm",           "-ldl", NULL};
  pid_t child;
  int status = 0, error = posix_spawnp(&child, compiler, NULL, NULL, (char *const *)arguments, environ);
  if (error)
    return fail(diagnostic, FAILURE_MACHINE, NOWHERE,
                "cannot run %s to link the shared library: %s; install it, or write a .o and link that yourself",
                compiler, strerror(error));
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0 || fail(diagnostic, FAILURE_MACHINE, NOWHERE,
                             "%s could not link the shared library; write a .o and link that yourself", compiler);
}

static bool read_back(Arena *arena, const char *path, Bytes *bytes, Diagnostic *diagnostic) {
  struct stat status;
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return file_fail(diagnostic, path, "read");
  size_t size = fstat(descriptor, &status) ? 0 : (size_t)status.st_size;
  void *data = arena_allocate(arena, size);
  bool whole = (size && read(descriptor, data, size) == (ssize_t)size) || file_fail(diagnostic, path, "read");
  close(descriptor);
  *bytes = (Bytes){data, size};
  return whole;
}

bool link_shared(Arena *arena, const Cpu *base, Bytes *bytes, Diagnostic *diagnostic) {
  const char *cross = cpu_is_x86(base) ? "x86_64-linux-gnu-gcc" : "aarch64-linux-gnu-gcc";
  const char *temporary = getenv("TMPDIR");
  char *folder = arena_format(arena, "%s/nestune-XXXXXX", temporary && *temporary ? temporary : "/tmp");
  if (!mkdtemp(folder))
    return file_fail(diagnostic, folder, "create");
  const char *object = arena_format(arena, "%s/kernel.o", folder),
             *library = arena_format(arena, "%s/kernel.so", folder);
  bool linked = file_replace(object, &(struct iovec){(void *)bytes->data, bytes->size}, 1, diagnostic) &&
                run_linker(cpu_is_native(base) ? "cc" : cross, object, library, diagnostic) &&
                read_back(arena, library, bytes, diagnostic);
  unlink(object);
  unlink(library);
  rmdir(folder);
  return linked;
}
