// clang-format off
// A program with no CUDA of its own loads a plugin that leaks, and closes it before the exit.
// plugin: yes
// status: 0
#ifdef PLUGIN
extern "C" int work() {
  void *block;
  return cudaMalloc(&block, 2468); // expect leaks kind=device bytes=2468 count=1
}
#else
#include <dlfcn.h>
#include <string>

int main(int, char **argv) {
  void *plugin = dlopen((std::string(argv[0]) + ".so").c_str(), RTLD_NOW | RTLD_LOCAL);
  int status = plugin ? reinterpret_cast<int (*)()>(dlsym(plugin, "work"))() : 1;
  return status || dlclose(plugin);
}
#endif
