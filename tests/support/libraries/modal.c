/* A backend of ABI 1.1 for one card, whose halves and quarters are made on demand. It conforms,
 * unless the variable FLAWS lists some of the words that `flawed` is asked about below.
 *
 * It finds its card if host_root has a directory dev, and keeps a file for each partition in its
 * state_dir. It notes each prepare, unprepare and reset in the file that the variable CALLS names.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <polydra/backend.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATH_SIZE = 4096, SLOTS = 4, UNIT_COUNT = 7 };

static const struct unit {
  const char* name;
  const char* id;
  int first_slot;
  int slots;
} units[UNIT_COUNT] = {{"card", "S1", 0, SLOTS},     {"half-0", "S1-h0", 0, 2},
                       {"half-1", "S1-h1", 2, 2},    {"quarter-0", "S1-q0", 0, 1},
                       {"quarter-1", "S1-q1", 1, 1}, {"quarter-2", "S1-q2", 2, 1},
                       {"quarter-3", "S1-q3", 3, 1}};

static const dra_host* host;
static int has_prepared;

static int flawed(const char* word) {
  char all[PATH_SIZE];
  char wanted[100];
  const char* flaws = getenv("FLAWS");
  snprintf(all, sizeof all, " %s ", flaws ? flaws : "");
  snprintf(wanted, sizeof wanted, " %s ", word);
  return strstr(all, wanted) != NULL;
}

static const char* below(const char* directory, const char* name) {
  static char path[PATH_SIZE];
  snprintf(path, sizeof path, "%s/%s", directory, name);
  return path;
}

static int exists(const char* directory, const char* name) {
  return access(below(directory, name), F_OK) == 0;
}

static dra_status refuse(const char* reason) {
  host->set_error(host, reason);
  return DRA_FAILED;
}

static void note(const char* call, const char* id) {
  const char* path = getenv("CALLS");
  FILE* calls = path ? fopen(path, "ae") : NULL;
  if (!calls) return;
  fprintf(calls, "%s %s\n", call, id);
  fclose(calls);
}

static const struct unit* find(const char* id) {
  for (int i = 0; i < UNIT_COUNT; ++i) {
    if (strcmp(units[i].id, id) == 0) return &units[i];
  }
  return NULL;
}

static int is_partition(const struct unit* unit) { return unit->slots < SLOTS; }
static int is_new_host(void) { return DRA_HAS(dra_host, host, abi_minor); }

static dra_status describe(const dra_description_sink* out) {
  const uint32_t flags = (flawed("exclusive") ? DRA_BACKEND_EXCLUSIVE : 0) |
                         (flawed("admits-open") ? DRA_BACKEND_KEEPS_OPEN : 0);
  out->identity(out, &(dra_identity){sizeof(dra_identity), flags, "1.0.0", "modal.example.com",
                                     "example.com/modal", "example.com/modal"});
  const int takes_kinds = DRA_HAS(dra_description_sink, out, config_kind);
  if (takes_kinds || flawed("always-dotted")) {
    out->parameter(out, &(dra_option){sizeof(dra_option), DRA_TYPE_INT, "clock.mhz", "800", "MHz"});
  }
  if (!takes_kinds) return DRA_OK;
  out->config_kind(out, NULL, "CardConfig");
  out->config_kind(out, NULL, "PartitionConfig");
  return DRA_OK;
}

static dra_status open_backend(const dra_host* given, void** self) {
  host = given;
  *self = NULL;
  if (flawed("keeps-open")) (void)open(below(host->host_root, "dev/modal"), O_RDONLY | O_CLOEXEC);
  if (flawed("restarts") && is_new_host()) host->restart(host, "the driver is new");
  return DRA_OK;
}

static void add_policy(const dra_device_sink* out) {
  dra_request_policy policy = {sizeof policy, DRA_POLICY_EQUAL_SHARE, 0, 64, 0, 64};
  if (flawed("off-step")) policy.max = 100;
  if (flawed("greedy-default")) policy = (dra_request_policy){sizeof policy, 0, 1024};
  if (is_new_host() || flawed("trusts-host")) out->request_policy(out, "memory", &policy);
}

static void add_unit(const dra_device_sink* out, const struct unit* unit) {
  const int partition = is_partition(unit);
  dra_device device = {sizeof device, DRA_DEVICE_MAY_SHARE, unit->id, unit->name};
  if (partition) device.flags |= DRA_DEVICE_SECONDARY | DRA_DEVICE_ON_DEMAND;
  device.config_kind = partition ? "PartitionConfig" : "CardConfig";
  if (flawed("unknown-kind")) device.config_kind = "VfioConfig";
  out->device(out, &device);
  out->capacity(out, "memory", INT64_C(1024) * unit->slots);
  add_policy(out);
  if (!partition && flawed("card-apart")) return;
  for (int slot = unit->first_slot; slot < unit->first_slot + unit->slots; ++slot) {
    const char name[] = {(char)('a' + slot), '\0'};
    out->consumes(out, "card", name, 1);
  }
}

static dra_status enumerate(void* self, const dra_device_sink* out) {
  (void)self;
  if (!exists(host->host_root, "dev") || exists(host->state_dir, "fallen-off")) return DRA_OK;
  const int count = is_new_host() || flawed("always-on-demand") ? UNIT_COUNT : 1;
  for (int i = 0; i < count; ++i) add_unit(out, &units[i]);
  if (flawed("unused-counter")) out->counter(out, "card", "lanes", 16);
  if (!is_new_host()) return DRA_OK;
  out->needs(out, DRA_NEEDS_DEVICE, flawed("relative-need") ? "dev/modal" : "/dev/modal",
             "to make partitions");
  if (flawed("unmet-need")) out->needs(out, DRA_NEEDS_CAPABILITY, "CAP_FLY", "to fly");
  return DRA_OK;
}

static dra_status health(void* self, const dra_health_sink* out) {
  (void)self;
  if (!DRA_HAS(dra_health_sink, out, notice)) return DRA_OK;
  if (flawed("notice")) out->notice(out, "S1", "firmware", "old", "newer firmware is installed");
  if (flawed("bad-notice")) out->notice(out, "card", "unhealthy", NULL, "it is warm");
  return DRA_OK;
}

static void add_nodes(const dra_edit_sink* out) {
  out->node(out, &(dra_node){sizeof(dra_node), "/dev/modal"});
  if (is_new_host())
    out->node(out, &(dra_node){sizeof(dra_node), "/dev/modal-control", NULL, NULL, 'c', 240, 0});
}

static dra_status add_edits(const dra_claimed_device* device, const dra_edit_sink* out) {
  const struct unit* unit = find(device->hardware_id);
  const int unprepared = (device->flags & DRA_CLAIMED_UNPREPARED) != 0;
  if (!unit) return refuse("there is no such device");
  if (!is_partition(unit)) {
    if (!unprepared || !flawed("card-waits")) add_nodes(out);
    return DRA_OK;
  }
  if (exists(host->state_dir, unit->id) && (has_prepared || !flawed("forgets"))) {
    add_nodes(out);
    out->env(out, "MODAL_PARTITION", unit->id);
  } else if (flawed("incomplete")) {
    add_nodes(out);
  } else if ((device->flags & DRA_CLAIMED_ADMIN) && !flawed("refuses-admin")) {
    return DRA_OK;
  } else if (!flawed("silent") && (!unprepared || flawed("vetoes"))) {
    return refuse("the partition does not exist");
  }
  return DRA_OK;
}

static dra_status edits(void* self, const dra_claim* claim, const dra_edit_sink* out) {
  (void)self;
  for (size_t i = 0; i < claim->device_count; ++i) {
    out->for_device(out, i);
    if (add_edits(claim->devices[i], out) != DRA_OK) return DRA_FAILED;
  }
  return DRA_OK;
}

static void create(const char* name) {
  close(open(below(host->state_dir, name), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

static dra_status make_partition(const dra_claimed_device* device) {
  const struct unit* unit = find(device->hardware_id);
  const int is_alone = (device->flags & DRA_CLAIMED_OTHERS_HOLD) == 0;
  if (flawed("prepares-once") && is_alone && exists(host->state_dir, unit->id))
    return refuse("the partition exists already");
  for (int i = 0; i < UNIT_COUNT; ++i) {
    if (flawed("one-mode") && units[i].slots != unit->slots)
      unlink(below(host->state_dir, units[i].id));
  }
  create(unit->id);
  host->log(host, DRA_LOG_INFO, "made a partition");
  return DRA_OK;
}

static dra_status prepare(void* self, const dra_claim* claim) {
  (void)self;
  has_prepared = 1;
  for (size_t i = 0; i < claim->device_count; ++i) {
    const dra_claimed_device* device = claim->devices[i];
    note("prepare", device->hardware_id);
    if (is_partition(find(device->hardware_id)) && make_partition(device) != DRA_OK)
      return DRA_FAILED;
  }
  if (flawed("crashes")) raise(SIGSEGV);
  while (flawed("hangs")) pause();
  return flawed("fails") ? refuse("the card is busy") : DRA_OK;
}

static dra_status unprepare(void* self, const dra_claim* claim) {
  (void)self;
  for (size_t i = 0; i < claim->device_count; ++i) {
    const dra_claimed_device* device = claim->devices[i];
    const struct unit* unit = find(device->hardware_id);
    note("unprepare", device->hardware_id);
    if (!unit || !is_partition(unit) || flawed("leaves-partition")) continue;
    if (flawed("shy") && claim->held_count > 0) continue;
    if ((device->flags & DRA_CLAIMED_OTHERS_HOLD) && !flawed("ignores-others")) continue;
    if (unlink(below(host->state_dir, unit->id)) != 0 && flawed("unprepares-once"))
      return refuse("there is no partition to remove");
  }
  return flawed("stays-busy") ? refuse("the card is busy") : DRA_OK;
}

/* The old driver's state is a file that is named after the one device that it has handed out. */
static dra_status adopt(void* self, const dra_adoption_sink* out) {
  (void)self;
  const char* names[] = {"half-0", "gpu-77"};
  for (int i = 0; i < 2; ++i) {
    if (!exists(host->plugin_dir, names[i])) continue;
    out->holder(out, "old-holder");
    out->device(out, names[i], "request", 0);
    out->cdi_id(out, "example.com/old=device", "old.json", 0);
  }
  return DRA_OK;
}

static dra_status reset(void* self, const dra_claim* devices) {
  (void)self;
  const char* id = devices->devices[0]->hardware_id;
  if (!find(id) && flawed("reset-trusts-ids")) raise(SIGSEGV);
  if (!find(id)) return flawed("resets-anything") ? DRA_OK : refuse("there is no such device");
  note("reset", id);
  if (flawed("reset-loses-card")) create("fallen-off");
  return DRA_OK;
}

static dra_status diagnose(void* self, const dra_finding_sink* out) {
  (void)self;
  out->finding(out, flawed("bad-finding") ? DRA_LOG_DEBUG : DRA_LOG_INFO, "the card answers", NULL);
  return DRA_OK;
}

const dra_backend* dra_backend_entry(void) {
  static dra_backend table = {.struct_size = sizeof table,
                              .abi_major = DRA_ABI_MAJOR,
                              .abi_minor = DRA_ABI_MINOR,
                              .describe = describe,
                              .open = open_backend,
                              .enumerate = enumerate,
                              .edits = edits,
                              .health = health,
                              .prepare = prepare,
                              .unprepare = unprepare,
                              .adopt = adopt,
                              .reset = reset,
                              .diagnose = diagnose};
  if (flawed("no-prepare")) table.prepare = table.unprepare = NULL;
  if (flawed("built-for-1.0")) table.abi_minor = 0;
  return &table;
}
