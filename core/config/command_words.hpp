#pragma once

#include <string>
#include <vector>

namespace polydra::core {

/// As CLI11 takes them. It would give "--flag=" the next word, so that becomes the flag and "".
inline std::vector<std::string> reversed_words(int argc, char** argv) {
  std::vector<std::string> words;
  for (int i = argc - 1; i > 0; --i) {
    const std::string word = argv[i];
    const bool empty_value = word.starts_with("--") && word.find('=') == word.size() - 1;
    if (empty_value) words.emplace_back();
    words.push_back(word.substr(0, word.size() - (empty_value ? 1 : 0)));
  }
  return words;
}

}  // namespace polydra::core
