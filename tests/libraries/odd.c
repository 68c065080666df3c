/* A backend in plain C that misbehaves on request. It reads its orders, one a line, from the file
 * "<its own path>.orders" each time that they matter, since some apply before any setting exists.
 *
 *   crash CALL, exit CALL, hang CALL, fail CALL   CALL is load, or a member of dra_backend
 *   mute CALL                                     fail without a reason
 *   and the single words that `told` is asked about below
 *
 * It notes each call in "<its own path>.calls".
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <polydra/backend.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const dra_host* host;
static int calls_in_progress;
static int resetting;

static void sibling(char* path, size_t size, const char* suffix) {
  Dl_info self;
  dladdr(&calls_in_progress, &self);
  snprintf(path, size, "%s.%s", self.dli_fname, suffix);
}

static int told_about(const char* verb, const char* call) {
  char path[4096];
  char wanted[100];
  char line[100];
  int found = 0;
  sibling(path, sizeof path, "orders");
  snprintf(wanted, sizeof wanted, "%s%s%s\n", verb, *call ? " " : "", call);
  FILE* orders = fopen(path, "re");
  if (!orders) return 0;
  while (fgets(line, sizeof line, orders)) found |= strcmp(line, wanted) == 0;
  fclose(orders);
  return found;
}

static int told(const char* word) { return told_about(word, ""); }

static dra_status obey(const char* call) {
  char path[4096];
  sibling(path, sizeof path, "calls");
  FILE* calls = fopen(path, "ae");
  const int overlaps = __atomic_add_fetch(&calls_in_progress, 1, __ATOMIC_SEQ_CST) > 1;
  fprintf(calls, "%s%s\n", call, overlaps ? " overlapping" : "");
  fclose(calls);
  if (told_about("crash", call)) raise(SIGSEGV);
  if (told_about("exit", call)) _exit(3);
  while (told_about("hang", call)) usleep(10000);
  if (told("slow")) usleep(5000);
  __atomic_sub_fetch(&calls_in_progress, 1, __ATOMIC_SEQ_CST);
  if (told_about("mute", call)) return DRA_FAILED;
  if (!told_about("fail", call)) return DRA_OK;
  if (host) host->set_error(host, "the kernel module is not loaded\n\xff");
  return DRA_FAILED;
}

__attribute__((constructor)) static void on_load(void) { obey("load"); }

static dra_status describe(const dra_description_sink* out) {
  dra_identity identity = {.struct_size = sizeof identity, .driver_name = "odd.example.com"};
  if (told("concurrent")) identity.flags = DRA_BACKEND_CONCURRENT;
  if (told("second-version")) identity.version = "2.0.0";
  if (told("fake-driver-name")) identity.driver_name = "fake.polydra.dev";
  if (told("bad-driver-name")) identity.driver_name = "../Odd\xff";
  if (told("null-driver-name")) identity.driver_name = NULL;
  out->identity(out, &identity);
  if (told("null-setting")) out->setting(out, NULL);
  if (told("fail describe")) out->set_error(out, "the vendor library is too old");
  return obey("describe");
}

static dra_status open_backend(const dra_host* given, void** self) {
  char orders[4096];
  host = given;
  *self = NULL;
  sibling(orders, sizeof orders, "orders");
  host->watch(host, orders, DRA_WATCH_WRITES);
  if (told("junk-on-socket") && write(3, "this is no message at all", 25) < 0) return DRA_FAILED;
  return obey("open");
}

static void close_backend(void* self) {
  (void)self;
  obey("close");
}

static void add(const dra_device_sink* out, const char* id, const char* name, uint32_t flags) {
  const dra_device device = {sizeof device, flags, id, name};
  out->device(out, &device);
}

static void add_null_strings(const dra_device_sink* out) {
  out->device(out, NULL);
  add(out, NULL, NULL, 0);
  add(out, "nameless", NULL, 0);
  out->string_attribute(out, NULL, "value");
  out->string_attribute(out, "empty", NULL);
  out->version_attribute(out, NULL, NULL);
  out->capacity(out, NULL, 1);
  out->group(out, NULL, 0);
  out->problem(out, NULL);
  host->log(host, 99, NULL);
  host->watch(host, NULL, 0);
  host->setting(host, NULL);
  host->node_labels(host, NULL);
}

static void add_beyond_limits(const dra_device_sink* out) {
  char text[101];
  memset(text, 'x', sizeof text - 1);
  text[sizeof text - 1] = '\0';
  add(out, "long", text + 33, 0);
  out->version_attribute(out, "firmware", "19.6.0.1");
  out->version_attribute(out, "banner", "not a version");
  out->string_attribute(out, "label", text);
  out->string_attribute(out, "has-hyphen", "x");
  out->capacity(out, "negative", -1);
  out->capacity(out, "round", 1000000);
  add(out, "crowded", "Crowded_One", 0);
  for (int i = 0; i < 40; ++i) {
    snprintf(text, sizeof text, "attribute%d", i);
    out->int_attribute(out, text, i);
  }
}

static void add_many(const dra_device_sink* out, int count, size_t value_size) {
  char name[32];
  char* value = calloc(value_size + 1, 1);
  memset(value, 'x', value_size);
  for (int i = 0; i < count; ++i) {
    snprintf(name, sizeof name, "many-%d", i);
    add(out, name, name, 0);
    out->string_attribute(out, "value", value);
  }
  free(value);
}

static dra_status enumerate(void* self, const dra_device_sink* out) {
  (void)self;
  out->int_attribute(out, "beforeAnyDevice", 1);
  for (int i = 0; i < 2; ++i) {
    add(out, i ? "b" : "a", i ? "chip-1" : "chip-0", told("shareable") ? DRA_DEVICE_SHAREABLE : 0);
    out->capacity(out, "memory", 4096);
    if (told("grouped")) out->group(out, "both", DRA_GROUP_ALL_OR_NOTHING);
    if (told("second-version")) out->int_attribute(out, "version", 2);
  }
  if (told("null-strings")) add_null_strings(out);
  if (told("beyond-limits")) add_beyond_limits(out);
  if (told("too-many")) add_many(out, 5000, 1);
  if (told("huge-answer")) add_many(out, 20, 1 << 20);
  if (told("duplicates")) {
    add(out, "a", "same-id", 0);
    add(out, "c", "chip-0", 0);
  }
  if (told("bad-utf8")) {
    add(out, "\xc3\x28", "bad-id", 0);
    add(out, "d", "caf\xe9", 0);
    out->string_attribute(out, "vendor", "\xff\xfe");
    out->string_attribute(out, "city", "Z\xc3\xbcrich");
  }
  return obey("enumerate");
}

static dra_status health(void* self, const dra_health_sink* out) {
  (void)self;
  if (__atomic_load_n(&resetting, __ATOMIC_SEQ_CST))
    out->report(out, "a", DRA_UNHEALTHY, "in reset");
  if (told("sick")) out->report(out, "b", DRA_UNHEALTHY, "too hot");
  if (told("bad-utf8")) out->report(out, "d", DRA_DEGRADED, "\xff\nforged line");
  if (told("null-strings")) out->report(out, NULL, 77, NULL);
  return obey("health");
}

static dra_status edits(void* self, const dra_claim* claim, const dra_edit_sink* out) {
  (void)self;
  for (size_t i = 0; i < claim->device_count; ++i) {
    const dra_claimed_device* device = claim->devices[i];
    const dra_node node = {sizeof node, told("relative-path") ? "dev/odd" : "/dev/odd",
                           "/dev/null"};
    out->for_device(out, told("wrong-index") ? claim->device_count : i);
    if (!told("no-edits")) out->node(out, told("null-node") ? NULL : &node);
    if (told("bad-edit-text")) out->env(out, "ODD", "\xff");
    if (told("second-version")) out->env(out, "ODD_VERSION", "2");
    if (device->share_count) out->env(out, "ODD_SHARE", device->share[0].value);
  }
  return obey("edits");
}

static dra_status prepare(void* self, const dra_claim* claim) {
  (void)self;
  if (claim->devices[0]->flags & DRA_CLAIMED_OTHERS_HOLD) return obey("prepare-beside-others");
  __atomic_store_n(&resetting, told("resets"), __ATOMIC_SEQ_CST);
  host->changed(host);
  const dra_status status = obey("prepare");
  __atomic_store_n(&resetting, 0, __ATOMIC_SEQ_CST);
  return status;
}

static dra_status unprepare(void* self, const dra_claim* claim) {
  (void)self;
  (void)claim;
  return obey("unprepare");
}

static dra_status adopt(void* self, const dra_adoption_sink* out) {
  (void)self;
  if (told("adopt-outside")) {
    out->holder(out, "holder");
    out->device(out, "chip-0", "chips", 0);
    out->cdi_id(out, "odd.example.com/chip=0", "../outside.json", 0);
  }
  return obey("adopt");
}

#ifdef UNRESOLVED
extern void vendor_library_init(void);
#endif

#ifndef WITHOUT_ENTRY
#define ENTRY dra_backend_entry
#else
#define ENTRY some_other_function
#endif

const dra_backend* ENTRY(void) {
  static struct {
    dra_backend known;
    void (*future[4])(void);
  } table = {{sizeof(dra_backend), DRA_ABI_MAJOR, DRA_ABI_MINOR, describe, open_backend,
              close_backend, enumerate, edits, health, prepare, unprepare, adopt},
             {abort, abort, abort, abort}};
#ifdef UNRESOLVED
  table.future[0] = vendor_library_init;
#endif
  if (told("newer-major")) table.known.abi_major++;
  if (told("longer-table")) table.known.struct_size = sizeof table;
  if (told("longer-table")) table.known.abi_minor++;
  if (told("shorter-table")) table.known.struct_size = offsetof(dra_backend, health);
  if (told("stub-table")) table.known.struct_size = offsetof(dra_backend, edits);
  return told("null-table") ? NULL : &table.known;
}
