/* Preloaded into the agent. Once the file $KILL_AT_STEP holds a number N, the agent dies of SIGKILL
 * just before its Nth call from then on that anything outside it could notice.
 * While it holds -1, syncing a file's data fails instead. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static long order(void) {
  char text[16] = "";
  if (strcmp(program_invocation_short_name, "polydra") != 0) return 0;
  FILE* file = fopen(getenv("KILL_AT_STEP"), "re");
  if (!file) return 0;
  const long number = fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : 0;
  fclose(file);
  return number;
}

static void step(void) {
  static int taken;
  const long fatal = order();
  if (fatal > 0 && __atomic_add_fetch(&taken, 1, __ATOMIC_SEQ_CST) >= fatal) raise(SIGKILL);
}

#define STEP(name, ...)                     \
  __typeof__(name)* real = NULL;            \
  *(void**)&real = dlsym(RTLD_NEXT, #name); \
  step();                                   \
  return real(__VA_ARGS__)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t pwrite(int fd, const void* data, size_t size, off_t at) {
  STEP(pwrite, fd, data, size, at);
}
int fsync(int fd) { STEP(fsync, fd); }
int fdatasync(int fd) {
  if (order() == -1) {
    errno = EIO;
    return -1;
  }
  STEP(fdatasync, fd);
}
int rename(const char* from, const char* to) { STEP(rename, from, to); }
int unlink(const char* path) { STEP(unlink, path); }
ssize_t send(int fd, const void* data, size_t size, int flags) {
  STEP(send, fd, data, size, flags);
}
ssize_t sendmsg(int fd, const struct msghdr* message, int flags) {
  STEP(sendmsg, fd, message, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
