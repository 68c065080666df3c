#include "controller/cli/explain_input.hpp"

#include <cstdio>

#include "controller/rank_injection/yaml_documents.hpp"

namespace polydra::controller {
namespace {

// Not by the path /dev/stdin, which cannot be opened if it is a socket.
std::string read_standard_input() {
  std::string text(rank_injection::max_yaml_size + 1, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), stdin));
  if (std::ferror(stdin) != 0) throw core::SystemError("read", "the standard input");
  return text;
}

// People leave the quotes off a label's number, and what they mean is plain.
void quote_text_maps(Json& json) {
  if (!json.is_structured()) return;
  for (const auto* key : {"labels", "annotations", "nodeSelector"}) {
    if (!member(json, key).is_object()) continue;
    for (auto& value : json[key]) value = rank_injection::scalar_text(value).value_or("");
  }
  for (auto& child : json) quote_text_maps(child);
}

void flatten(Json document, const std::string& file, std::vector<Json>& objects) {
  const auto kind = text_of(document, "kind");
  if (document.is_array()) {
    for (auto& item : document) flatten(std::move(item), file, objects);
  } else if (kind.ends_with("List") && document.contains("items")) {
    for (auto item : items_of(document, "items")) {
      // The API server leaves the kind off the items of a PodList.
      if (item.is_object() && kind != "List") item.emplace("kind", kind.substr(0, kind.size() - 4));
      flatten(std::move(item), file, objects);
    }
  } else if (kind.empty()) {
    for (const auto* key : {"Kind", "KIND"}) {
      if (document.contains(key)) throw Error("{}: the key {} must be spelled kind", file, key);
    }
    throw Error("{}: object {} has no kind, so this is not a Kubernetes manifest", file,
                objects.size() + 1);
  } else {
    quote_text_maps(document);
    objects.push_back(std::move(document));
  }
}

}  // namespace

PodFile read_pod_file(const std::string& file) {
  const auto name = file == "-" ? "the standard input" : file;
  const auto text = file == "-" ? read_standard_input()
                                : core::read_required_file(file, rank_injection::max_yaml_size);
  std::vector<Json> objects;
  for (auto& document : rank_injection::parse_documents(text, name))
    flatten(std::move(document), name, objects);
  if (objects.empty()) throw Error("{} is empty; it should hold a Pod", name);
  const auto found = std::find_if(objects.begin(), objects.end(),
                                  [](const Json& one) { return text_of(one, "kind") == "Pod"; });
  if (found == objects.end()) {
    for (const auto& object : objects) {
      const auto kind = text_of(object, "kind");
      if (core::lower_case(core::trimmed(kind)) == "pod")
        throw Error("{}: the kind {} must be spelled Pod", name, quote(kind));
    }
    throw Error("{} has no Pod; put one before the object of the kind {}", name,
                quote(text_of(objects.front(), "kind")));
  }
  auto pod = std::move(*found);
  objects.erase(found);
  if (items_of(member(pod, "spec"), "containers").empty())
    throw Error("{}: the Pod needs a list of containers, at spec.containers", name);
  return {std::move(pod), std::move(objects)};
}

}  // namespace polydra::controller
