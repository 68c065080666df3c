// polydra-copy-if-present FROM TO: the init container that gives the agent one file of its node.
// Kubernetes has no optional host path, and the directory above may hold the node's keys.
#include <filesystem>
#include <iostream>

int main(int argc, char** argv) {
  namespace fs = std::filesystem;
  if (argc != 3) {
    std::cerr << "usage: polydra-copy-if-present FROM TO\n";
    return 2;
  }
  try {
    // After a reboot the init container runs again, and the earlier copy is still there.
    fs::remove_all(argv[2]);
    if (fs::exists(argv[1])) fs::copy(argv[1], argv[2]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "polydra-copy-if-present: " << error.what() << '\n';
    return 1;
  }
}
