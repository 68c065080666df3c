/* short_host BACKEND.so HOST_ROOT STATE_DIR: calls a backend as an agent of ABI 1.0 does, and prints
 * its settings, parameters, devices and problems. Compile it against the header
 * of the release 0.1.0. Each struct ends at a page that cannot be read, so a backend that uses a
 * later member crashes. */
#include <dlfcn.h>
#include <polydra/backend.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const void* at_page_end(const void* value, size_t size) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0) abort();
  return memcpy(pages + page - size, value, size);
}
#define SHORT(type, ...) \
  ((const type*)at_page_end(&(type){.struct_size = sizeof(type), __VA_ARGS__}, sizeof(type)))

static void ignore(void) {}
#define IGNORE ((void*)ignore)

enum { most_settings = 64 };
static dra_pair defaults[most_settings];
static size_t default_count;

static void on_setting(const dra_description_sink* out, const dra_option* option) {
  printf("setting %s\n", option->name);
  if (option->default_value != NULL && default_count < most_settings)
    defaults[default_count++] = (dra_pair){strdup(option->name), strdup(option->default_value)};
}

static void on_parameter(const dra_description_sink* out, const dra_option* option) {
  printf("parameter %s\n", option->name);
}

static const char* setting(const dra_host* host, const char* name) {
  for (size_t i = 0; i < default_count; ++i) {
    if (strcmp(defaults[i].key, name) == 0) return defaults[i].value;
  }
  return NULL;
}

static dra_status no_labels(const dra_host* host, const dra_label_sink* out) { return DRA_OK; }

static void on_error(const dra_host* host, const char* message) { printf("error %s\n", message); }

static void on_device(const dra_device_sink* out, const dra_device* device) {
  printf("device %s\n", device->name);
}

static void on_problem(const dra_device_sink* out, const char* text) { printf("problem %s\n", text); }

static dra_status describe(const dra_backend* backend) {
  return backend->describe(SHORT(dra_description_sink, NULL, IGNORE, on_setting, on_parameter,
                                 IGNORE, IGNORE));
}

static dra_status scan(const dra_backend* backend, void* self) {
  return backend->enumerate(self, SHORT(dra_device_sink, NULL, on_device, IGNORE, IGNORE, IGNORE,
                                        IGNORE, IGNORE, IGNORE, IGNORE, IGNORE, on_problem)) ||
         backend->health(self, SHORT(dra_health_sink, NULL, IGNORE));
}

int main(int count, char** arguments) {
  void* library = count == 4 ? dlopen(arguments[1], RTLD_NOW) : NULL;
  if (library == NULL) return 2;
  const dra_backend* backend = ((const dra_backend* (*)(void))dlsym(library, "dra_backend_entry"))();
  const dra_host* host =
      SHORT(dra_host, 0, NULL, "backend", "driver.example.com", "node", arguments[2], arguments[3],
            arguments[3], IGNORE, on_error, setting, no_labels, IGNORE, IGNORE);
  void* self = NULL;
  if (describe(backend) || backend->open(host, &self)) return 1;
  const int failed = scan(backend, self);
  backend->close(self);
  return failed;
}
