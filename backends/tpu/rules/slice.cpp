#include "tpu/rules/slice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <polydra/common/text.hpp>
#include <stdexcept>

#include "common/values.hpp"

namespace polydra::tpu {
namespace {

using common::number_after;
using common::quote;

constexpr int chips_per_host_of_several = 4;
constexpr int most_chips_per_host = 8;

constexpr std::array fields{
    std::pair{&Facts::accelerator, &MergedFacts::accelerator},
    std::pair{&Facts::chip_count, &MergedFacts::chip_count},
    std::pair{&Facts::topology, &MergedFacts::topology},
    std::pair{&Facts::ici_resiliency, &MergedFacts::ici_resiliency},
    std::pair{&Facts::slice_cores, &MergedFacts::slice_cores},
    std::pair{&Facts::worker_id, &MergedFacts::worker_id},
    std::pair{&Facts::worker_hostnames, &MergedFacts::worker_hostnames},
};

bool same_family(const std::string& a, const std::string& b) {
  const auto first = find_accelerator(a);
  const auto second = find_accelerator(b);
  return first && second && first->family != nullptr && first->family == second->family;
}

bool same_shape(const std::string& a, const std::string& b) {
  return parse_shape(a) && parse_shape(a) == parse_shape(b);
}

/// Returns the known value that `facts` contradict, or null.
const SourcedValue* contradicted(const MergedFacts& known, const Facts& facts) {
  const auto differs = [](const SourcedValue& sourced, const std::string& value) {
    return !sourced.value.empty() && !value.empty() && sourced.value != value;
  };
  if (differs(known.accelerator, facts.accelerator) &&
      !same_family(known.accelerator.value, facts.accelerator)) {
    return &known.accelerator;
  }
  if (differs(known.chip_count, facts.chip_count)) return &known.chip_count;
  if (differs(known.topology, facts.topology) &&
      !same_shape(known.topology.value, facts.topology)) {
    return &known.topology;
  }
  return nullptr;
}

void fill_gaps(MergedFacts& known, const Source& source) {
  for (const auto& [fact, sourced] : fields) {
    if ((known.*sourced).value.empty()) known.*sourced = {*source.facts.*fact, source.name};
  }
}

[[noreturn]] void refuse(const char* what, const SourcedValue& sourced, const std::string& why) {
  throw std::runtime_error(fmt::format("the {} {} from {} {}; correct or remove it there", what,
                                       quote(sourced.value), sourced.source, why));
}

Accelerator resolve_accelerator(const MergedFacts& known, const Hardware& hardware) {
  const auto* family = find_family(hardware.pci_device, hardware.pci_subsystem);
  if (known.accelerator.value.empty()) {
    if (family != nullptr) return find_accelerator(family->usual_accelerator).value();
    throw std::runtime_error(fmt::format(
        "there are TPU chips, but neither their PCI id nor any source names their type{}; set "
        "accelerator in [backends.tpu], or label the node with tpu.google.com/accelerator",
        known.unanswered.empty() ? "" : " (no answer yet from " + known.unanswered.front() + ")"));
  }
  auto accelerator = find_accelerator(known.accelerator.value);
  if (!accelerator) refuse("accelerator", known.accelerator, "is none of " + accelerator_names());
  // The first release did not know TPU8, and had people name it as any newer TPU, such as tpu8x.
  const bool is_named_freely = accelerator->family == nullptr && family != nullptr &&
                               std::string_view(family->name).starts_with("tpu8");
  if (family != nullptr && family != accelerator->family && !is_named_freely) {
    refuse("accelerator", known.accelerator,
           fmt::format("contradicts the chips, whose PCI id is that of {} ({})", family->name,
                       family->usual_accelerator));
  }
  if (is_known_tpu(hardware.pci_device) && family == nullptr &&
      accelerator->traits().pci_device != hardware.pci_device) {
    refuse("accelerator", known.accelerator,
           fmt::format("contradicts the chips, whose PCI id is {:#06x}", hardware.pci_device));
  }
  return *accelerator;
}

int resolve_chip_count(const MergedFacts& known, const Hardware& hardware, const ChipTable& table) {
  const int found = std::max(static_cast<int>(table.records.size()), hardware.unmatched_functions);
  // No host has 3, 5, 6 or 7 chips: it is the next size up, and has lost some.
  const int complete =
      found < most_chips_per_host ? static_cast<int>(std::bit_ceil(unsigned(found))) : found;
  if (known.chip_count.value.empty()) {
    // Nodes that someone made by hand may come in any number.
    const bool is_real = table.pci_device != 0 || !known.topology.value.empty();
    return is_real || has_gaps(table) ? complete : found;
  }
  const int stated = number_after("", known.chip_count.value).value_or(0);
  if (stated < 1) refuse("chip count", known.chip_count, "is not a number above 0");
  if (stated != found && stated != complete) {
    refuse("chip count", known.chip_count, fmt::format("contradicts the {} found here", found));
  }
  return stated;
}

void take_stated_topology(Slice& slice, const SourcedValue& topology) {
  const auto shape = parse_shape(topology.value);
  if (!shape) refuse("topology", topology, "is not of the form 2x4 or 2x2x4");
  if (const auto why = why_impossible(*shape, slice.accelerator.traits())) {
    refuse("topology", topology, "cannot exist: " + *why);
  }
  const auto block = block_of(slice.chip_count);
  if (!block || !divide(*shape, *block)) {
    refuse("topology", topology,
           fmt::format("cannot be built from hosts of {} chips{}", slice.chip_count,
                       block ? ", which are wired as " + bounds_text(*block) : ""));
  }
  slice.shape = shape;
  slice.topology = topology.value;
}

int listed_hosts(const MergedFacts& known) {
  const auto& hostnames = known.worker_hostnames.value;
  return hostnames.empty() ? 0 : static_cast<int>(std::ranges::count(hostnames, ',')) + 1;
}

void infer_topology(Slice& slice, const MergedFacts& known) {
  const auto& family = slice.accelerator.traits();
  const int by_type = number_after("", known.slice_cores.value).value_or(0) / family.cores;
  const int slice_chips = by_type > 0 ? by_type : listed_hosts(known) * slice.chip_count;
  const auto block = block_of(slice.chip_count);
  std::string why_not;
  if (!block) {
    why_not = fmt::format("no TPU host has {} chips", slice.chip_count);
  } else if (slice_chips > slice.chip_count) {
    slice.shape = only_shape_of(slice_chips, family);
    if (slice.shape && !divide(*slice.shape, *block)) slice.shape.reset();
    slice.topology_pending = !slice.shape;
    why_not =
        fmt::format("{} gives the slice {} chips, but no shape",
                    (by_type > 0 ? known.slice_cores : known.worker_hostnames).source, slice_chips);
  } else if (slice.chip_count == chips_per_host_of_several && slice_chips != slice.chip_count &&
             !known.unanswered.empty()) {
    slice.topology_pending = true;
    why_not = fmt::format("this may be one host of several, and there is no answer yet from {}",
                          known.unanswered.front());
  } else {
    slice.shape = block;
  }
  if (slice.shape) {
    const bool is_flat = family.flat_default && slice.is_single_host();
    slice.topology = topology_text(*slice.shape, is_flat ? Family{.axes = 2} : family);
  } else {
    slice.problems.push_back(fmt::format(
        "the topology is not known: {}. Until it is known, a claim must take all of the host's "
        "chips, and its containers get no topology variables; set topology in [backends.tpu]",
        why_not));
  }
}

void resolve_worker(Slice& slice, const MergedFacts& known) {
  const auto& hostnames = known.worker_hostnames.value;
  if (slice.is_single_host() || known.worker_id.value.empty() || hostnames.empty()) return;
  const auto id = number_after("", known.worker_id.value);
  const int hosts = listed_hosts(known);
  if (id && *id < hosts) {
    slice.worker = {*id, hostnames};
  } else {
    slice.problems.push_back(fmt::format(
        "the worker id {} from {} is not that of one of the {} hosts listed by {}; correct it, or "
        "set TPU_WORKER_ID and TPU_WORKER_HOSTNAMES in the pod",
        common::quote_unless_plain(known.worker_id.value), known.worker_id.source, hosts,
        known.worker_hostnames.source));
  }
}

constexpr const char* own_list = "from-polydra";

std::string key_of(std::string_view name) { return std::string("tpu.google.com/").append(name); }

}  // namespace

MergedFacts merge(const std::vector<Source>& sources) {
  MergedFacts known;
  const auto leader = std::ranges::find_if(sources, [](const Source& source) {
    return source.facts && !source.facts->accelerator.empty();
  });
  if (leader != sources.end()) fill_gaps(known, *leader);
  for (const auto& source : sources) {
    if (source.facts && source.facts->topology_mode == provision_only) known.provision_only = true;
    if (!source.facts) {
      known.unanswered.push_back(source.name);
    } else if (const auto* sourced = contradicted(known, *source.facts)) {
      known.notes.push_back(fmt::format("ignoring {}, which contradicts {} from {}", source.name,
                                        quote(sourced->value), sourced->source));
    } else {
      fill_gaps(known, source);
    }
  }
  return known;
}

bool leaves_unknowns(const MergedFacts& merged) {
  const auto shape = parse_shape(merged.topology.value);
  const auto count = number_after("", merged.chip_count.value);
  if (merged.accelerator.value.empty() || !shape || !count) return true;
  return shape->chips() > *count && merged.worker_hostnames.value.empty();
}

Slice resolve(const MergedFacts& merged, const Hardware& hardware, const ChipTable& table) {
  Slice slice{.accelerator = resolve_accelerator(merged, hardware),
              .chip_count = resolve_chip_count(merged, hardware, table),
              .ici_resiliency = common::lower(merged.ici_resiliency.value) != "false"};
  // What the platform says of such a host's topology and peers describes only its node pool.
  slice.is_dynamic = merged.provision_only &&
                     (merged.topology.value.empty() || merged.topology.source != settings_source);
  if (slice.is_dynamic) return slice;
  if (merged.topology.value.empty()) {
    infer_topology(slice, merged);
  } else {
    take_stated_topology(slice, merged.topology);
  }
  resolve_worker(slice, merged);
  return slice;
}

KeyValues labels_for(const Slice& slice, const MergedFacts& merged,
                     const std::optional<Facts>& labelled) {
  KeyValues labels{{key_of("present"), "true"}};
  if (!labelled) return labels;
  // A label that someone else set is never overwritten, since it is one of this backend's sources.
  const auto add = [&](const char* name, const std::string& theirs, const std::string& value) {
    if (!theirs.empty()) return;
    labels[key_of(name)] = value;
    auto& own = labels[key_of(own_list)];
    own.append(own.empty() ? "" : ".").append(name);
  };
  add("accelerator", labelled->accelerator, slice.accelerator.name);
  add("chip-count", labelled->chip_count, std::to_string(slice.chip_count));
  // That a host stands alone is only assumed, and this label is how an operator says otherwise.
  const bool is_assumed =
      slice.is_single_host() && merged.topology.value.empty() && merged.slice_cores.value.empty();
  if (slice.shape && !is_assumed) add("topology", labelled->topology, slice.topology);
  return labels;
}

KeyValues partition_labels(const Slice& slice, const KeyValues& ids) {
  // GKE changed the word when it began to name accelerators after their generation.
  const auto* kind = slice.accelerator.name == slice.accelerator.generation ? "partition" : "slice";
  KeyValues labels;
  for (const auto& [topology, id] : ids) {
    const auto shape = parse_shape(topology);
    // The platform also lists partitions that reach beyond the node pool.
    if (!shape || (slice.shape && !shape->fits_in(*slice.shape))) continue;
    labels[fmt::format("cloud.google.com/gke-tpu-{}-{}-id", kind, topology)] = id;
  }
  return labels;
}

KeyValues without_own_labels(KeyValues labels) {
  if (const auto own = labels.extract(key_of(own_list))) {
    for (const auto name : common::split(own.mapped(), '.')) labels.erase(key_of(name));
  }
  return labels;
}

}  // namespace polydra::tpu
