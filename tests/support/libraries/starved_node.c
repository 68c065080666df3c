/* Preloaded into the agent and its backends' hosts. Each fault lasts for as long as a file of its
 * name is in the directory $STARVED_NODE:
 *
 *   stalled-syncs          fsync and fdatasync wait
 *   stalled-writes         pwrite waits too
 *   no-inotify-instances   as at the limit fs.inotify.max_user_instances
 *   no-inotify-watches     as at the limit fs.inotify.max_user_watches
 *   no-netlink             as under a sandbox that forbids netlink sockets
 *   no-threads             as at a limit on processes
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <unistd.h>

static int suffers(const char* fault) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", getenv("STARVED_NODE"), fault);
  return access(path, F_OK) == 0;
}

static void wait_out(const char* fault) {
  while (suffers(fault) || suffers("stalled-writes")) usleep(10000);
}

static int fail(int code) {
  errno = code;
  return -1;
}

#define PASS_ON(name, ...)                  \
  __typeof__(name)* real = NULL;            \
  *(void**)&real = dlsym(RTLD_NEXT, #name); \
  return real(__VA_ARGS__)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int fsync(int fd) {
  wait_out("stalled-syncs");
  PASS_ON(fsync, fd);
}
int fdatasync(int fd) {
  wait_out("stalled-syncs");
  PASS_ON(fdatasync, fd);
}
ssize_t pwrite(int fd, const void* data, size_t size, off_t at) {
  wait_out("stalled-writes");
  PASS_ON(pwrite, fd, data, size, at);
}
int inotify_init1(int flags) {
  if (suffers("no-inotify-instances")) return fail(EMFILE);
  PASS_ON(inotify_init1, flags);
}
int inotify_add_watch(int fd, const char* path, uint32_t mask) {
  if (suffers("no-inotify-watches")) return fail(ENOSPC);
  PASS_ON(inotify_add_watch, fd, path, mask);
}
int socket(int domain, int type, int protocol) {
  if (domain == AF_NETLINK && suffers("no-netlink")) return fail(EAFNOSUPPORT);
  PASS_ON(socket, domain, type, protocol);
}
int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*),
                   void* argument) {
  if (suffers("no-threads")) return EAGAIN;
  PASS_ON(pthread_create, thread, attributes, run, argument);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
