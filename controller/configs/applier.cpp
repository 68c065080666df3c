#include "controller/configs/applier.hpp"

#include "controller/configs/accelerator_config.hpp"

namespace polydra::controller {
namespace {

bool is_about_content(const ApiError& error) {
  return error.status() == 400 || error.status() == 422;
}

// Server-side apply answers an unknown or mistyped field with the same bare 500 as an outage.
// Creating the object does not, so a dry run of that tells the two apart.
bool is_malformed(Api& api, const Resource& resource, const Json& manifest) {
  const auto collection = api.path(resource, {parse_meta(manifest).namespace_name});
  try {
    api.post_once(collection + "?dryRun=All&fieldValidation=Strict", manifest);
    return false;
  } catch (const ApiError& error) {
    return is_about_content(error);
  }
}

}  // namespace

bool Applier::Applied::is_intact(const Meta* stored) const {
  return stored != nullptr && stored->uid == result.uid &&
         stored->generation <= result.generation && stored->owners == result.owners;
}

std::int64_t Applier::apply(const Resource& resource, const Json& manifest, const Meta* stored) {
  const auto name = parse_meta(manifest);
  auto& last = applied_[fmt::format("{}/{}", resource.kind, name.key())];
  last.wanted = true;
  if (last.manifest == manifest) {
    if (Clock::now() < last.refused_until) throw InvalidSpec("{}", last.refusal);
    if (last.is_intact(stored)) return last.result.generation;
  }
  try {
    last = {manifest, parse_meta(api_.patch(resource, name, manifest, Patch::apply))};
    return last.result.generation;
  } catch (const ApiError& error) {
    const bool is_refused =
        error.status() == 500 ? is_malformed(api_, resource, manifest) : is_about_content(error);
    if (!is_refused) throw;
    // An admission policy refuses in the same way, and may change.
    last = {
        .manifest = manifest, .refusal = error.what(), .refused_until = after(retry_refused_after)};
    throw InvalidSpec("{}", last.refusal);
  }
}

void Applier::sweep() {
  for (auto entry = applied_.begin(); entry != applied_.end();)
    entry = std::exchange(entry->second.wanted, false) ? std::next(entry) : applied_.erase(entry);
}

}  // namespace polydra::controller
