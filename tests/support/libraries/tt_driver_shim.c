/* Preloaded into the agent, to stand where Tenstorrent's kernel driver would. Each open of a node,
 * and each of its ioctls, goes to the test at the socket $TT_DRIVER_SOCKET, which answers it.
 * The machine's architecture is $TT_MACHINE, or else x86_64. */
#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Sent, and received back with `result` and `argument` filled in. */
struct call {
  uint32_t request; /* 0 for an open. */
  int32_t flags;
  int32_t result; /* An errno. */
  char argument[24];
  char path[256];
};

static int ask_driver(struct call* call) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "%s", getenv("TT_DRIVER_SOCKET"));
  const int driver = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (connect(driver, (struct sockaddr*)&address, sizeof address) != 0 ||
      send(driver, call, sizeof *call, MSG_NOSIGNAL) != sizeof *call ||
      recv(driver, call, sizeof *call, 0) != sizeof *call) {
    call->result = EIO;
  }
  close(driver);
  errno = call->result;
  return call->result == 0 ? 0 : -1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  if (strstr(path, "/dev/tenstorrent/")) {
    struct call call = {.flags = flags};
    snprintf(call.path, sizeof call.path, "%s", path);
    if (ask_driver(&call) != 0) return -1;
  }
  __typeof__(open)* real = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, "open");
  return real(path, flags, mode);
}

int uname(struct utsname* names) {
  const int result = (int)syscall(SYS_uname, names);
  const char* machine = getenv("TT_MACHINE");
  snprintf(names->machine, sizeof names->machine, "%s", machine ? machine : "x86_64");
  return result;
}

int ioctl(int descriptor, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (request >> 8 != 0xFA) {
    __typeof__(ioctl)* real = NULL;
    *(void**)&real = dlsym(RTLD_NEXT, "ioctl");
    return real(descriptor, request, argument);
  }
  struct call call = {.request = (uint32_t)request};
  const size_t size = request == 0xFA00 ? 24 : 16;
  char link[32];
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (readlink(link, call.path, sizeof call.path - 1) < 0) return -1;
  memcpy(call.argument, argument, size);
  const int result = ask_driver(&call);
  memcpy(argument, call.argument, size);
  return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
