/* load_libraries NAME...: opens each as a CUDA program would, and prints which stub it has got. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char** names) {
  for (int i = 1; i < count; ++i) {
    void* library = dlopen(names[i], RTLD_NOW);
    const char* file = library ? dlsym(library, "stub_file_name") : NULL;
    if (!file) {
      fprintf(stderr, "%s\n", dlerror());
      return 1;
    }
    puts(file);
  }
  return 0;
}
