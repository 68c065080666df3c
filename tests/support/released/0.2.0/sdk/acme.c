/* A complete Polydra backend, for chips with a node /dev/acmeN and files in /sys/class/acme/acmeN.
 * Copy this directory, and replace acme and example.com. polydra/backend.h explains each call. */
#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <polydra/backend.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CHIPS = 64, MAX_PATH = 4096, MAX_TEXT = 128 };

/* The first line of a sysfs file. Returns 0, or an errno with `text` empty. */
static int read_sysfs(const dra_host* host, int chip, const char* file, char text[MAX_TEXT]) {
  char path[MAX_PATH];
  snprintf(path, sizeof path, "%s/sys/class/acme/acme%d/%s", host->host_root, chip, file);
  text[0] = '\0';
  FILE* stream = fopen(path, "re");
  if (stream == NULL) return errno;
  if (fgets(text, MAX_TEXT, stream) == NULL) text[0] = '\0';
  fclose(stream);
  text[strcspn(text, "\n")] = '\0';
  return text[0] != '\0' ? 0 : EIO;
}

/* Node numbers can change at a reboot, so a chip is known by its serial if the driver has one.
 * A chip whose serial does not read is not listed meanwhile, and one whose file vanishes gets
 * another id. If your driver does either during a reset, remember the ids as the C++ example does.
 * Returns 0, ENOENT if there is no such chip, or another errno if it does not answer. */
static int identify(const dra_host* host, int chip, char id[MAX_TEXT]) {
  char node[MAX_PATH];
  snprintf(node, sizeof node, "%s/dev/acme%d", host->host_root, chip);
  if (access(node, F_OK) != 0) return errno;
  const int error = read_sysfs(host, chip, "serial", id);
  if (error != ENOENT) return error;
  snprintf(id, MAX_TEXT, "node-%d", chip);
  return 0;
}

static int find_chip(const dra_host* host, const char* hardware_id) {
  char id[MAX_TEXT];
  for (int chip = 0; chip < MAX_CHIPS; ++chip) {
    if (identify(host, chip, id) == 0 && strcmp(id, hardware_id) == 0) return chip;
  }
  return -1;
}

/* From this, the agent works out the chip's NUMA node and PCIe root. */
static const char* pci_address(const dra_host* host, int chip, char target[MAX_PATH]) {
  char link[MAX_PATH];
  snprintf(link, sizeof link, "%s/sys/class/acme/acme%d/device", host->host_root, chip);
  const ssize_t length = readlink(link, target, MAX_PATH - 1);
  target[length > 0 ? length : 0] = '\0';
  const char* slash = strrchr(target, '/');
  return slash != NULL ? slash + 1 : NULL;
}

static dra_status describe(const dra_description_sink* out) {
  out->identity(out, &(dra_identity){.struct_size = sizeof(dra_identity),
                                     .version = "1.0.0",
                                     .driver_name = "acme.example.com",
                                     .cdi_kind = "example.com/acme",
                                     .resource_name = "example.com/acme"});
  out->setting(out, &(dra_option){.struct_size = sizeof(dra_option),
                                  .type = DRA_TYPE_INT,
                                  .name = "max_celsius",
                                  .default_value = "95",
                                  .help = "A chip this hot gets no new holder"});
  return DRA_OK;
}

static dra_status enumerate(void* self, const dra_device_sink* out) {
  const dra_host* host = self; /* Because this backend has no open. */
  char text[MAX_PATH], id[MAX_TEXT], name[MAX_TEXT], model[MAX_TEXT];
  snprintf(text, sizeof text, "%s/dev", host->host_root);
  host->watch(host, text, 0);
  for (int chip = 0; chip < MAX_CHIPS; ++chip) {
    const int error = identify(host, chip, id);
    if (error != 0) {
      snprintf(text, sizeof text, "cannot identify /dev/acme%d: %s", chip, strerror(error));
      if (error != ENOENT) out->problem(out, text);
      continue;
    }
    snprintf(name, sizeof name, "acme-%d", chip);
    if (read_sysfs(host, chip, "model", model) != 0) snprintf(model, sizeof model, "unknown");
    out->device(out, &(dra_device){.struct_size = sizeof(dra_device),
                                   .hardware_id = id,
                                   .name = name,
                                   .model = model,
                                   .pci_address = pci_address(host, chip, text)});
    out->string_attribute(out, "model", model);
    out->capacity(out, "memory", INT64_C(16) << 30);
  }
  return DRA_OK;
}

static dra_status health(void* self, const dra_health_sink* out) {
  const dra_host* host = self;
  const long long max_celsius = strtoll(host->setting(host, "max_celsius"), NULL, 10);
  char id[MAX_TEXT], text[MAX_TEXT];
  for (int chip = 0; chip < MAX_CHIPS; ++chip) {
    if (identify(host, chip, id) != 0) continue;
    if (read_sysfs(host, chip, "status", text) != ENOENT && strcmp(text, "ok") != 0) {
      out->report(out, id, DRA_UNHEALTHY, text[0] != '\0' ? text : "its status does not read");
    } else if (read_sysfs(host, chip, "celsius", text) == 0 &&
               strtoll(text, NULL, 10) >= max_celsius) {
      out->report(out, id, DRA_DEGRADED, "it has reached max_celsius");
    }
  }
  return DRA_OK;
}

static dra_status edits(void* self, const dra_claim* claim, const dra_edit_sink* out) {
  const dra_host* host = self;
  char text[MAX_PATH], variable[MAX_TEXT];
  for (size_t i = 0; i < claim->device_count; ++i) {
    const int chip = find_chip(host, claim->devices[i]->hardware_id);
    if (chip < 0) {
      snprintf(text, sizeof text, "the chip %s is gone", claim->devices[i]->hardware_id);
      host->set_error(host, text);
      return DRA_FAILED;
    }
    snprintf(text, sizeof text, "/dev/acme%d", chip); /* As the machine sees it: no host_root. */
    snprintf(variable, sizeof variable, "ACME_CHIP_%d", chip);
    out->for_device(out, i);
    out->node(out, &(dra_node){.struct_size = sizeof(dra_node), .path = text, .permissions = "rw"});
    out->env(out, variable, claim->devices[i]->hardware_id);
  }
  return DRA_OK;
}

const dra_backend* dra_backend_entry(void) {
  static const dra_backend backend = {.struct_size = sizeof(dra_backend),
                                      .abi_major = DRA_ABI_MAJOR,
                                      .abi_minor = DRA_ABI_MINOR,
                                      .describe = describe,
                                      .enumerate = enumerate,
                                      .edits = edits,
                                      .health = health};
  return &backend;
}
