/* The Polydra backend ABI. A backend is a shared library that exports dra_backend_entry().
 *
 * Growth.     Every struct that starts with struct_size grows only at its end. Whoever fills one
 *             sets struct_size to its sizeof. A member that is zero, NULL or past struct_size means
 *             "not given". What is marked 1.1 or 1.2 is missing in an older host, which ignores
 *             such flags and members. Test the host's with DRA_HAS first, and do without.
 * Ownership.  Neither side frees the other's memory. The host copies whatever it is given before
 *             the function returns. Whatever the host passes to a backend call is valid until that
 *             call returns; only dra_host lives longer. Text is NUL-terminated UTF-8.
 * Threading.  Calls may come from any thread, but one at a time unless the backend sets
 *             DRA_BACKEND_CONCURRENT. A sink is used only by the thread that was handed it.
 *             While one agent replaces another, two processes run the backend on the same
 *             hardware and state_dir; the rule for prepare and unprepare holds across them.
 * Failure.    A failing call passes its reason to dra_host.set_error and returns DRA_FAILED; what
 *             it gave to its sink is discarded. No exception or longjmp may leave a call. Every
 *             call has a deadline, after which the backend's process may be killed.
 * Order.      describe, open, enumerate and health, adopt; then any call; then close. A holder gets
 *             edits, prepare, edits again, and in the end unprepare. The first edits can refuse it.
 */
#ifndef POLYDRA_BACKEND_H
#define POLYDRA_BACKEND_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DRA_ABI_MAJOR 1
#define DRA_ABI_MINOR 2

/* Whether *pointer, a struct of the given type, is long enough to hold the member. */
#define DRA_HAS(type, pointer, member) \
  ((pointer)->struct_size >= offsetof(type, member) + sizeof((pointer)->member))

typedef int32_t dra_status;
#define DRA_OK 0
#define DRA_FAILED 1

/* Never grows, so it may travel in arrays. */
typedef struct dra_pair {
  const char* key;
  const char* value;
} dra_pair;

typedef struct dra_label_sink {
  uint32_t struct_size;
  void* context; /* Belongs to whoever made the sink, as in every sink. */
  void (*label)(const struct dra_label_sink* out, const char* key, const char* value);
} dra_label_sink;

/* ---- What the host offers ------------------------------------------------------------------ */

#define DRA_LOG_DEBUG 0
#define DRA_LOG_INFO 1
#define DRA_LOG_WARNING 2
#define DRA_LOG_ERROR 3

/* This run only inspects the machine: write, tune and reset nothing. */
#define DRA_HOST_READ_ONLY 0x1U

/* Also report files that were written. Leave it out for /dev, where that happens constantly. */
#define DRA_WATCH_WRITES 0x1U

/* Owned by the host and valid, with its strings, from open until close returns.
 * Its functions may be called from any thread, the backend's own included. */
typedef struct dra_host {
  uint32_t struct_size;
  uint32_t flags; /* DRA_HOST_* */
  void* context;
  const char* backend_name; /* NAME, of NAME.so. */
  const char* driver_name;  /* The one in force: the operator may have changed it. */
  const char* node_name;
  const char* host_root;  /* Where the machine's dev, sys, proc and etc are. Never put in edits. */
  const char* state_dir;  /* The backend's own directory. It outlasts reboots. */
  const char* plugin_dir; /* Where a vendor's own driver of this name kept its state. */

  void (*log)(const struct dra_host* host, int32_t level, const char* message);
  /* Says why the call running on this thread is about to return DRA_FAILED. */
  void (*set_error)(const struct dra_host* host, const char* message);
  /* A described setting, already checked against its type. NULL if it is unset and has no default.
   * The host owns the text, which stays the same until close. From 1.1, also the host's shares. */
  const char* (*setting)(const struct dra_host* host, const char* name);
  /* Gives the node's labels to the backend's sink before returning. DRA_FAILED means that they are
   * not known yet, which is not the same as having none; enumerate is called when they change. */
  dra_status (*node_labels)(const struct dra_host* host, const dra_label_sink* out);
  /* Has enumerate and health called whenever `path`, or an entry directly in it, appears,
   * disappears or changes mode. It need not exist yet. Repeating a path costs nothing. */
  void (*watch)(const struct dra_host* host, const char* path, uint32_t flags);
  /* Has enumerate and health called soon. Never calls into the backend itself. */
  void (*changed)(const struct dra_host* host);

  uint32_t abi_minor; /* 1.1. The newest version that this host understands. */
  uint32_t reserved;
  /* 1.1. Has the backend closed once its calls have ended, and opened in a new process: for
   * instance after a driver upgrade has replaced a library that it has loaded. */
  void (*restart)(const struct dra_host* host, const char* reason);
} dra_host;

/* ---- Describing ---------------------------------------------------------------------------- */

/* Calls may overlap, except: open and close with anything; enumerate, health and adopt with each
 * other; and prepare or unprepare with another of the two on the same device. */
#define DRA_BACKEND_CONCURRENT 0x1U
/* 1.1. No device can ever be shared, so the setting `shares` is refused even without hardware. */
#define DRA_BACKEND_EXCLUSIVE 0x2U
/* 1.1. Keeps devices or their driver open between calls. The host closes the backend to release
 * those handles while another process resets a device, and opens it again afterwards. */
#define DRA_BACKEND_KEEPS_OPEN 0x4U
/* 1.1. Its devices are made up, so no call can disturb a real one. */
#define DRA_BACKEND_SIMULATED 0x8U

typedef struct dra_identity {
  uint32_t struct_size;
  uint32_t flags;            /* DRA_BACKEND_* */
  const char* version;       /* The backend's own. */
  const char* driver_name;   /* Required. A DNS name of up to 63 bytes: "npu.example.com". */
  const char* cdi_kind;      /* For use without Kubernetes: "example.com/npu". */
  const char* resource_name; /* As a device plugin: "example.com/npu". */
  uint32_t poll_ms;          /* How often to enumerate without an event. 0: the host decides. */
  uint32_t reserved;         /* 0. Padding here would pass for a later member. */
  const char* reset_advice;  /* 1.1. Without a reset call: how an operator resets a device. */
} dra_identity;

/* Values travel as text: decimal, "true" or "false", and list items joined by commas. */
#define DRA_TYPE_STRING 0
#define DRA_TYPE_INT 1
#define DRA_TYPE_BOOL 2
#define DRA_TYPE_LIST 3

typedef struct dra_option {
  uint32_t struct_size;
  int32_t type; /* DRA_TYPE_* */
  const char* name;
  const char* default_value; /* NULL for none. */
  const char* help;
} dra_option;

typedef struct dra_description_sink {
  uint32_t struct_size;
  void* context;
  void (*identity)(const struct dra_description_sink* out, const dra_identity* identity);
  /* Set by the operator. Names are lower_snake_case; enabled, driver_name and exclude are taken.
   * A setting named shares replaces the host's. */
  void (*setting)(const struct dra_description_sink* out, const dra_option* option);
  /* Set in a claim, so by tenants: its value must never choose a path, a mount or a hook.
   * apiVersion and kind are taken. From 1.1, "a.b" names the member b of the object a. */
  void (*parameter)(const struct dra_description_sink* out, const dra_option* option);
  void (*pci_id)(const struct dra_description_sink* out, uint16_t vendor, uint16_t device);
  /* Says why describe is about to return DRA_FAILED, since there is no dra_host yet. */
  void (*set_error)(const struct dra_description_sink* out, const char* message);
  /* 1.1. A `kind` that a claim's config may have; api_version may be NULL for any. Once there is
   * one, any other fails the claim. A config with a kind replaces the parameters of earlier
   * configs instead of adding to them, and the backend gets it as the parameter "kind". */
  void (*config_kind)(const struct dra_description_sink* out, const char* api_version,
                      const char* kind);
  /* 1.1. A resource name under which the vendor's own device plugin offers these devices. A final *
   * matches any ending. Once there is one, the agent leaves the backend closed while such a plugin,
   * another DRA driver of its name or another CDI spec of its kind serves the node. */
  void (*yield_to)(const struct dra_description_sink* out, const char* resource_name);
} dra_description_sink;

/* ---- Enumerating --------------------------------------------------------------------------- */

/* Another way to hand out hardware that a primary device also stands for, and whose counters it
 * consumes. Offered only where overlap can be expressed, and not in "all". A partition that is
 * listed without its whole chip is a primary device. */
#define DRA_DEVICE_SECONDARY 0x1U
/* Several holders may have it at once. */
#define DRA_DEVICE_SHAREABLE 0x2U
/* 1.1. Shareable only if the operator sets `shares`, which also limits a DRA_DEVICE_SHAREABLE. */
#define DRA_DEVICE_MAY_SHARE 0x4U
/* 1.1. Exists only from prepare until unprepare. List none if the host lacks abi_minor. */
#define DRA_DEVICE_ON_DEMAND 0x8U

typedef struct dra_device {
  uint32_t struct_size;
  uint32_t flags;          /* DRA_DEVICE_* */
  const char* hardware_id; /* Required. Unique, and the same after reboots and renumbering. */
  const char* name;        /* Preferred, a DNS label. The first one seen stays with the id. */
  const char* model;
  const char* pci_address; /* "0000:04:00.0" */
  const char* driver_version;
  const char* firmware_version;
  const char* resource_name; /* If not the backend's. */
  const char* config_kind;   /* 1.1. If only one of the described kinds is for this device. */
} dra_device;

/* If the operator sets `shares`, the default is one equal share instead of default_amount. */
#define DRA_POLICY_EQUAL_SHARE 0x1U

/* 1.1. How much of a shared device's capacity a request takes. Amounts are rounded up to a step. */
typedef struct dra_request_policy {
  uint32_t struct_size;
  uint32_t flags;         /* DRA_POLICY_* */
  int64_t default_amount; /* For a request that names none. */
  int64_t min;
  int64_t max;  /* 0 for the whole capacity. */
  int64_t step; /* Counted from min; 0 for any amount. */
} dra_request_policy;

/* 1.1. Kinds of access, each with its `what`. Paths are as the machine itself sees them. */
#define DRA_NEEDS_CAPABILITY 0 /* "CAP_MKNOD" */
#define DRA_NEEDS_DEVICE 1     /* A device node, to read and write. */
#define DRA_NEEDS_WRITE 2      /* A file or directory. */

/* A holder gets every member or none. */
#define DRA_GROUP_ALL_OR_NOTHING 0x1U

typedef struct dra_device_sink {
  uint32_t struct_size;
  void* context;
  /* Starts a device. The next seven functions add to the latest one. */
  void (*device)(const struct dra_device_sink* out, const dra_device* device);
  void (*string_attribute)(const struct dra_device_sink* out, const char* name, const char* value);
  void (*int_attribute)(const struct dra_device_sink* out, const char* name, int64_t value);
  void (*bool_attribute)(const struct dra_device_sink* out, const char* name, int32_t value);
  void (*version_attribute)(const struct dra_device_sink* out, const char* name, const char* value);
  void (*capacity)(const struct dra_device_sink* out, const char* name, int64_t value);
  /* Devices that consume the same counter overlap: together they may use no more than its total.
   * Whatever the counters allow must be usable at once. Name the set after the chip. */
  void (*consumes)(const struct dra_device_sink* out, const char* set, const char* counter,
                   int64_t amount);
  /* Makes the device a member of a named group. `flags`: DRA_GROUP_* */
  void (*group)(const struct dra_device_sink* out, const char* name, uint32_t flags);
  /* Gives a counter's total, which is otherwise 1. */
  void (*counter)(const struct dra_device_sink* out, const char* set, const char* counter,
                  int64_t total);
  /* Reports hardware too broken to identify, so that it need not fail the whole call. */
  void (*problem)(const struct dra_device_sink* out, const char* message);

  /* 1.1. For a capacity of the latest device. Without one, a request that names no amount takes an
   * equal share if `shares` is set, and otherwise all. */
  void (*request_policy)(const struct dra_device_sink* out, const char* capacity,
                         const dra_request_policy* policy);
  /* 1.1. A device with this hardware id that is no longer listed was removed on purpose, and has
   * not failed. A final * matches any ending, so the backend need not remember the device. */
  void (*configured_away)(const struct dra_device_sink* out, const char* hardware_id);
  /* 1.1. Names access that the backend needs on this machine, and what for. The host checks it, and
   * tells the operator what to grant, even if enumerate then fails. `access`: DRA_NEEDS_* */
  void (*needs)(const struct dra_device_sink* out, int32_t access, const char* what,
                const char* purpose);

  /* 1.2. Says that the backend has nothing to do until the PCI bus has a function of this vendor,
   * or of another that this call names, or until a watched path changes. If it lists no device and
   * no problem, the host may close it and end its process until then. */
  void (*await_pci_vendor)(const struct dra_device_sink* out, uint16_t vendor);
} dra_device_sink;

#define DRA_HEALTHY 0
#define DRA_DEGRADED 1 /* Works, but should get no new holder. */
#define DRA_UNHEALTHY 2
#define DRA_HEALTH_UNKNOWN 3

typedef struct dra_health_sink {
  uint32_t struct_size;
  void* context;
  /* A device that is not reported is healthy. */
  void (*report)(const struct dra_health_sink* out, const char* hardware_id, int32_t health,
                 const char* reason);
  /* 1.1. Something to know about a device that keeps no holder away. `name` is a DNS label, and
   * `value` is NULL or up to 63 letters, digits and -_. Each change of either is an API write. */
  void (*notice)(const struct dra_health_sink* out, const char* hardware_id, const char* name,
                 const char* value, const char* reason);
} dra_health_sink;

/* ---- Handing devices to containers --------------------------------------------------------- */

#define DRA_MODE_DRA 0
#define DRA_MODE_DEVICE_PLUGIN 1
#define DRA_MODE_STANDALONE 2

/* Access for monitoring, beside the real holder. */
#define DRA_CLAIMED_ADMIN 0x1U
/* In prepare and unprepare: others hold shares of this device, so neither reset nor remove it. */
#define DRA_CLAIMED_OTHERS_HOLD 0x2U
/* 1.1. In edits: prepare is still to come. For a DRA_DEVICE_ON_DEMAND that does not exist, edits
 * may then leave things out, and no container gets that answer. Without this flag, edits must
 * refuse such a device, unless it is for admin access. */
#define DRA_CLAIMED_UNPREPARED 0x4U

typedef struct dra_claimed_device {
  uint32_t struct_size;
  uint32_t flags; /* DRA_CLAIMED_* */
  const char* hardware_id;
  const char* name;           /* As published, which may not be the name preferred today. */
  const char* request;        /* Devices of one request always reach a container together. */
  const char* share_id;       /* Empty unless the device is shared. */
  const dra_pair* parameters; /* Described ones only, type-checked, with defaults filled in. */
  size_t parameter_count;
  const dra_pair* share; /* Capacity name, and the amount of it that this share gets. */
  size_t share_count;
} dra_claimed_device;

typedef struct dra_claim {
  uint32_t struct_size;
  int32_t mode;       /* DRA_MODE_* */
  const char* holder; /* Opaque and unique: up to 64 letters, digits and hyphens. */
  const dra_claimed_device* const* devices;
  size_t device_count;
  /* 1.1. The hardware ids that other holders use. In prepare and unprepare, those that are among
   * the claim's devices or consume from a counter set with one; in reset, all; in edits, none. */
  const char* const* held;
  size_t held_count;
} dra_claim;

/* Paths in edits are absolute, and those on the host are as the machine itself sees them. */
typedef struct dra_node {
  uint32_t struct_size;
  const char* path;
  const char* host_path;   /* If not `path`. Not a symbolic link. */
  const char* permissions; /* Of "rwm"; NULL for all three. */
  /* 1.1. With a type, 'c' or 'b', the node gets these numbers and need not exist on the host. */
  uint32_t type;
  uint32_t major;
  uint32_t minor;
  /* 1.1. In the container, such as 0666. 0 leaves each to the runtime. */
  uint32_t mode;
  uint32_t uid;
  uint32_t gid;
} dra_node;

typedef struct dra_mount {
  uint32_t struct_size;
  const char* path;
  const char* host_path;
  const char* options; /* Joined by commas: "rw,nosuid,nodev,bind". */
  const char* type;    /* NULL for a bind mount. */
} dra_mount;

typedef struct dra_hook {
  uint32_t struct_size;
  uint32_t timeout_seconds;
  const char* stage; /* An OCI hook name, such as "createContainer". */
  const char* path;
  const char* const* args; /* From argv[0], ended by NULL. */
  const char* const* env;  /* "NAME=value", ended by NULL. */
} dra_hook;

typedef struct dra_edit_sink {
  uint32_t struct_size;
  void* context;
  /* Edits that follow are for claim->devices[index]. */
  void (*for_device)(const struct dra_edit_sink* out, size_t index);
  /* Edits that follow are for the request as a whole, such as a variable that lists its devices. */
  void (*for_request)(const struct dra_edit_sink* out, const char* request);
  void (*node)(const struct dra_edit_sink* out, const dra_node* node);
  void (*mount)(const struct dra_edit_sink* out, const dra_mount* mount);
  void (*env)(const struct dra_edit_sink* out, const char* name, const char* value);
  void (*hook)(const struct dra_edit_sink* out, const dra_hook* hook);
  /* Keeps out one of the variables that the host adds to each request, which in DRA mode are
   * KUBERNETES_NODE_NAME and DRA_RESOURCE_DRIVER_NAME. A final * matches any ending. */
  void (*omit_env)(const struct dra_edit_sink* out, const char* name);
  /* 1.1. Adds a supplementary group to the container's processes. This takes a runtime with CDI
   * 0.7, so prefer a node's mode. */
  void (*group)(const struct dra_edit_sink* out, uint32_t gid);
} dra_edit_sink;

/* ---- Taking over from a vendor's own driver ------------------------------------------------ */

/* The id stands for no single device, and other holders may have it too. */
#define DRA_CDI_ID_SHARED 0x1U

typedef struct dra_adoption_sink {
  uint32_t struct_size;
  void* context;
  /* Starts a holder. */
  void (*holder)(const struct dra_adoption_sink* out, const char* holder);
  /* Adds a device to the latest holder, by the name that the old driver published. */
  void (*device)(const struct dra_adoption_sink* out, const char* name, const char* request,
                 uint32_t claimed_flags);
  /* Adds a CDI id to the latest device, with the name of the spec file that defined it. */
  void (*cdi_id)(const struct dra_adoption_sink* out, const char* id, const char* file_name,
                 uint32_t flags);
  /* 1.1. Says that the holder has one share of the latest device. `share_id` may be NULL. */
  void (*share)(const struct dra_adoption_sink* out, const char* share_id);
} dra_adoption_sink;

/* ---- Telemetry ----------------------------------------------------------------------------- */

typedef struct dra_usage {
  uint32_t struct_size;
  const char* hardware_id;
  const char* holder;
  const char* address; /* The IP address of the holder's pod; empty if unknown. */
} dra_usage;

/* The value only rises, until the device is reset. */
#define DRA_READING_COUNTER 0x1U

typedef struct dra_reading {
  uint32_t struct_size;
  uint32_t flags; /* DRA_READING_* */
  const char* hardware_id;
  const char* name; /* lower_snake_case: "temperature". */
  const char* unit; /* A base unit: "celsius", "watts", "bytes", "hertz", "ratio"; NULL for none. */
  const char* part; /* The sensor or core, where a device has several. */
  double value;
} dra_reading;

typedef struct dra_reading_sink {
  uint32_t struct_size;
  void* context;
  void (*reading)(const struct dra_reading_sink* out, const dra_reading* reading);
} dra_reading_sink;

/* ---- Diagnosing (1.1) ---------------------------------------------------------------------- */

typedef struct dra_finding_sink {
  uint32_t struct_size;
  void* context;
  /* `level`: DRA_LOG_INFO for a check that has passed, DRA_LOG_WARNING or DRA_LOG_ERROR. */
  void (*finding)(const struct dra_finding_sink* out, int32_t level, const char* summary,
                  const char* fix);
} dra_finding_sink;

/* ---- The backend --------------------------------------------------------------------------- */

/* Owned by the backend, in static storage. describe, enumerate and edits are required. */
typedef struct dra_backend {
  uint32_t struct_size;
  uint16_t abi_major; /* DRA_ABI_MAJOR. The host refuses any other. */
  uint16_t abi_minor; /* DRA_ABI_MINOR */

  /* Called first and alone, perhaps with no open to follow. Must not touch the hardware. */
  dra_status (*describe)(const dra_description_sink* out);

  /* Called once, alone. *self stays the backend's, and is passed to every later call. Without
   * open, `self` is the dra_host. Finding no hardware is not a failure. */
  dra_status (*open)(const dra_host* host, void** self);

  /* Called last and alone, if open succeeded. Frees `self` and ends the backend's threads. A killed
   * process never gets it, so nothing may depend on it. */
  void (*close)(void* self);

  /* Lists the devices present now, and those that prepare could make. Keeps none of them open,
   * unless DRA_BACKEND_KEEPS_OPEN is set. Never overlaps itself or health. */
  dra_status (*enumerate)(void* self, const dra_device_sink* out);

  /* Says what a container needs, from the machine as it is now, or refuses the set and says why.
   * No side effects: it is called at any time, often again, and if DRA_BACKEND_CONCURRENT is set,
   * beside any other call. It may answer from what the last enumerate, prepare or unprepare saw. */
  dra_status (*edits)(void* self, const dra_claim* claim, const dra_edit_sink* out);

  /* Follows each enumerate that succeeded, on the same thread. */
  dra_status (*health)(void* self, const dra_health_sink* out);

  /* Readies the devices, for instance by a reset. Once it has succeeded for a holder it is not
   * called again until unprepare or a reboot; after a failure or a crash it may be, in a new
   * process. Devices held for admin access are left out. No other prepare or unprepare of these
   * devices, or of those that overlap them, runs meanwhile; for a DRA_DEVICE_ON_DEMAND, none of
   * another such device in its counter sets either. */
  dra_status (*prepare)(void* self, const dra_claim* claim);

  /* Undoes prepare, also one that failed, was cut short or never ran. Repeated until it succeeds,
   * and until then nobody else gets the devices. They may have vanished. Threading as prepare. */
  dra_status (*unprepare)(void* self, const dra_claim* claim);

  /* Reports what the vendor's own driver handed out and left behind. Called once in each process,
   * after the first enumerate and before any prepare; the host imports each holder only once.
   * If it fails, the host holds what the kubelet's own checkpoint lists, and carries on. */
  dra_status (*adopt)(void* self, const dra_adoption_sink* out);

  /* Gives current readings. Never overlaps itself. */
  dra_status (*telemetry)(void* self, const dra_usage* const* usages, size_t usage_count,
                          const dra_reading_sink* out);

  /* Gives labels for the node, each key with its domain. Never overlaps itself. */
  dra_status (*labels)(void* self, const dra_label_sink* out);

  /* Writes to the host's *score how well the devices work together: higher is better, and
   * negative means not at all. No side effects; threading as edits. */
  dra_status (*affinity)(void* self, const char* const* hardware_ids, size_t count, int64_t* score);

  /* 1.1. Resets the devices for an operator, in a process of its own. No holder uses them or what
   * overlaps them, and no prepare or unprepare runs meanwhile. Refuses a device that it does not
   * find, and a reset that would also reach one of devices->held. */
  dra_status (*reset)(void* self, const dra_claim* devices);

  /* 1.1. Gives findings for `polydra doctor`, in a read-only process, after an enumerate. */
  dra_status (*diagnose)(void* self, const dra_finding_sink* out);
} dra_backend;

/* The only symbol to export. Called once, before anything else. */
__attribute__((visibility("default"))) const dra_backend* dra_backend_entry(void);

#ifdef __cplusplus
}
#endif

#endif
