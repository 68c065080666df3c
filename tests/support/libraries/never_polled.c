/* Wraps the backend at the path BACKEND, and changes only its poll interval, to 49 days. Whatever
 * the agent then notices, it has learned from an event. */
#include <dlfcn.h>
#include <polydra/backend.h>
#include <stddef.h>

static const dra_backend* wrapped;
static const dra_description_sink* host_sink;

static void set_identity(const dra_description_sink* out, const dra_identity* identity) {
  (void)out;
  dra_identity changed = *identity;
  changed.poll_ms = UINT32_MAX;
  host_sink->identity(host_sink, &changed);
}

static dra_status describe(const dra_description_sink* out) {
  dra_description_sink sink = *out;
  sink.identity = set_identity;
  host_sink = out;
  return wrapped->describe(&sink);
}

const dra_backend* dra_backend_entry(void) {
  static dra_backend table;
  void* library = dlopen(BACKEND, RTLD_NOW | RTLD_LOCAL);
  if (library == NULL) return NULL;
  const dra_backend* (*entry)(void) = NULL;
  *(void**)&entry = dlsym(library, "dra_backend_entry");
  wrapped = entry();
  table = *wrapped;
  table.describe = describe;
  return &table;
}
