/* A backend in plain C that misbehaves on request. It reads its orders, one a line, from the file
 * "<its own path>.orders" each time that they matter, since some apply before any setting exists.
 *
 *   crash CALL, exit CALL, hang CALL, fail CALL   CALL is load, or a member of dra_backend
 *   mute CALL                                     fail without a reason
 *   and the single words that `told` is asked about below
 *
 * Unless told "complete", it has no CDI kind or resource name, and no call after adopt.
 *
 * It notes each call in "<its own path>.calls".
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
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

static int is_ours(const char* id) { return strcmp(id, "a") == 0 || strcmp(id, "b") == 0; }

/* Opens a file below one of the host's directories, and leaves closing it to the caller. */
static int open_below(const char* directory, const char* name, int flags) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", directory, name);
  return open(path, flags | O_CLOEXEC, 0600);
}

static int has_hardware(void) {
  const int node = open_below(host->host_root, "dev/odd", O_RDONLY);
  if (node >= 0 && !told("keeps-open")) close(node);
  return node >= 0;
}

static dra_status refuse(const char* reason) {
  host->set_error(host, reason);
  return DRA_FAILED;
}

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
  if (told("complete")) {
    identity.version = "1.0.0";
    identity.cdi_kind = told("bad-cdi-kind") ? "odd" : "example.com/odd";
    identity.resource_name = told("bad-resource-name") ? "kubernetes.io/odd" : "example.com/odd";
  }
  out->identity(out, &identity);
  const dra_option option = {sizeof option, DRA_TYPE_INT, told("camel-setting") ? "chipCount" : "n",
                             told("bad-default") ? "many" : "1", "A number"};
  if (told("complete")) out->setting(out, &option);
  if (told("prints")) printf("\033[2Jprinted by the vendor\n");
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
  if (told("needs-hardware") && !has_hardware()) return refuse("there is no /dev/odd");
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

static void add_unsteady(const dra_device_sink* out) {
  static int scans;
  char id[32];
  snprintf(id, sizeof id, "process-%d", (int)getpid());
  if (told("counts-scans")) out->int_attribute(out, "scans", ++scans);
  if (told("id-of-process")) add(out, id, "chip-2", 0);
}

static void add_bad_overlaps(const dra_device_sink* out) {
  add(out, "loose", "loose", DRA_DEVICE_SECONDARY);
  add(out, "greedy", "greedy", 0);
  out->consumes(out, "Board_0", "lanes", 2);
}

static dra_status enumerate(void* self, const dra_device_sink* out) {
  (void)self;
  if (told("looks-for-node") && !has_hardware()) return obey("enumerate");
  out->int_attribute(out, "beforeAnyDevice", 1);
  for (int i = 0; i < 2; ++i) {
    add(out, i ? "b" : "a", i ? "chip-1" : "chip-0", told("shareable") ? DRA_DEVICE_SHAREABLE : 0);
    out->capacity(out, "memory", 4096);
    if (told("grouped")) out->group(out, "both", DRA_GROUP_ALL_OR_NOTHING);
    if (told("second-version")) out->int_attribute(out, "version", 2);
  }
  add_unsteady(out);
  if (told("bad-overlaps")) add_bad_overlaps(out);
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
  if (told("unhealthy")) out->report(out, "b", DRA_UNHEALTHY, "too hot");
  if (told("bad-utf8")) out->report(out, "d", DRA_DEGRADED, "\xff\nforged line");
  if (told("escapes"))
    out->report(out, "a", DRA_DEGRADED,
                "\033]0;title\a\xc2\x9b"
                "2J");
  if (told("health-by-name")) out->report(out, "chip-0", DRA_DEGRADED, "warm");
  if (told("no-reason")) out->report(out, "a", DRA_UNHEALTHY, NULL);
  if (told("null-strings")) out->report(out, NULL, 77, NULL);
  return obey("health");
}

static void add_careless_edits(const dra_claim* claim, const dra_edit_sink* out) {
  static int calls;
  char text[4096];
  snprintf(text, sizeof text, "%d", told("counts-edits") ? ++calls : (int)getpid());
  if (told("counts-edits") || told("edits-of-process")) out->env(out, "ODD_NUMBER", text);
  snprintf(text, sizeof text, "%s/dev/odd", host->host_root);
  if (told("leaks-host-root")) out->env(out, "ODD_NODE", text);
  if (told("edits-write")) close(open_below(host->state_dir, claim->holder, O_WRONLY | O_CREAT));
  if (told("trusts-ids") && !is_ours(claim->devices[0]->hardware_id)) raise(SIGSEGV);
  if (told("racy")) {
    if (__atomic_add_fetch(&calls, 1, __ATOMIC_SEQ_CST) > 1) out->env(out, "ODD_RACE", "lost");
    usleep(5000);
    __atomic_sub_fetch(&calls, 1, __ATOMIC_SEQ_CST);
  }
}

static dra_status edits(void* self, const dra_claim* claim, const dra_edit_sink* out) {
  (void)self;
  if (told("only-dra") && claim->mode != DRA_MODE_DRA) return refuse("it is only for DRA");
  if (told("no-singles") && claim->device_count == 1) return refuse("its chips come in pairs");
  for (size_t i = 0; i < claim->device_count; ++i) {
    const dra_claimed_device* device = claim->devices[i];
    const dra_node node = {sizeof node, told("relative-path") ? "dev/odd" : "/dev/odd",
                           told("looks-for-node") ? NULL : "/dev/null"};
    out->for_device(out, told("wrong-index") ? claim->device_count : i);
    if (!told("no-edits")) out->node(out, told("null-node") ? NULL : &node);
    if (told("bad-edit-text")) out->env(out, "ODD", "\xff");
    if (told("second-version")) out->env(out, "ODD_VERSION", "2");
    if (device->share_count) out->env(out, "ODD_SHARE", device->share[0].value);
  }
  add_careless_edits(claim, out);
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
  return obey(claim->devices[0]->flags & DRA_CLAIMED_OTHERS_HOLD ? "unprepare-beside-others"
                                                                 : "unprepare");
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

static void measure(const dra_reading_sink* out, dra_reading reading) {
  reading.struct_size = sizeof reading;
  out->reading(out, &reading);
}

static dra_status telemetry(void* self, const dra_usage* const* usages, size_t usage_count,
                            const dra_reading_sink* out) {
  static int countdown = 1000;
  (void)self;
  (void)usages;
  (void)usage_count;
  measure(out, (dra_reading){0, 0, "a", "temperature", "celsius", "edge", 41.0});
  measure(out, (dra_reading){0, 0, "a", "temperature", "celsius", "core", 63.4});
  measure(out, (dra_reading){0, 0, "a", "power", "watts", NULL, 120.0});
  if (told("bad-readings")) {
    measure(out, (dra_reading){0, 0, "a", "power", "watts", NULL, NAN});
    measure(out, (dra_reading){0, 0, "chip-0", "boardPower", "milliwatts", NULL, 1});
    measure(out, (dra_reading){0, 0, "a", "healthy", NULL, NULL, 1});
    measure(out, (dra_reading){0, DRA_READING_COUNTER, "a", "faults", NULL, NULL, --countdown});
  }
  return obey("telemetry");
}

static dra_status labels(void* self, const dra_label_sink* out) {
  (void)self;
  out->label(out, "example.com/odd.family", "Odd_1.0");
  if (told("bad-labels")) out->label(out, "family", "Odd One");
  return obey("labels");
}

static dra_status affinity(void* self, const char* const* ids, size_t count, int64_t* score) {
  (void)self;
  *score = told("minds-order") ? ids[0][0] : (int64_t)count;
  return obey("affinity");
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
  if (told("complete")) {
    table.known.telemetry = telemetry;
    table.known.labels = labels;
    table.known.affinity = affinity;
  }
  if (told("newer-major")) table.known.abi_major++;
  if (told("longer-table")) table.known.struct_size = sizeof table;
  if (told("longer-table")) table.known.abi_minor++;
  if (told("shorter-table")) table.known.struct_size = offsetof(dra_backend, health);
  if (told("stub-table")) table.known.struct_size = offsetof(dra_backend, edits);
  return told("null-table") ? NULL : &table.known;
}
