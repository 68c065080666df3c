/* Preloaded into the agent, to do what plain files cannot do of amdgpu's part. A file in sysfs that
 * has no permissions gives EPERM, even to root. What is written to current_compute_partition goes
 * to the test at the socket $AMD_DRIVER_SOCKET, which answers with an errno. */
#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static __thread int mode_file = -1;

static int open_mode_file(const char* path) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "%s", getenv("AMD_DRIVER_SOCKET"));
  const int driver = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (connect(driver, (struct sockaddr*)&address, sizeof address) != 0 ||
      send(driver, path, strlen(path), MSG_NOSIGNAL) < 0) {
    close(driver);
    errno = EIO;
    return -1;
  }
  return mode_file = driver;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  struct stat status;
  if (strstr(path, "/sys/") && stat(path, &status) == 0 && (status.st_mode & 0777) == 0) {
    errno = EPERM;
    return -1;
  }
  if ((flags & O_ACCMODE) == O_WRONLY && strstr(path, "/current_compute_partition"))
    return open_mode_file(path);
  __typeof__(open)* real = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, "open");
  return real(path, flags, mode);
}

static __typeof__(write)* real_write;

/* Signal handlers write too, and must not call dlsym. */
__attribute__((constructor)) static void find_write(void) {
  *(void**)&real_write = dlsym(RTLD_NEXT, "write");
}

ssize_t write(int descriptor, const void* text, size_t size) {
  if (!real_write) find_write();
  if (mode_file < 0 || descriptor != mode_file) return real_write(descriptor, text, size);
  mode_file = -1;
  unsigned char result = EIO;
  if (send(descriptor, text, size, MSG_NOSIGNAL) >= 0) recv(descriptor, &result, 1, 0);
  errno = result;
  return result == 0 ? (ssize_t)size : -1;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
