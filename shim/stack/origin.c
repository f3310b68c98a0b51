#include "stack/origin.h"

#include "table/table.h"

#include <ctype.h>

struct known {
    const char *prefix;
    enum origin origin;
    const char *name;
};

/* A prefix matches up to a dot, dash, underscore or digit: libcufft.so, not libcufftish.so.
 * The libraries of libraries.def need no row here. */
static const struct known modules[] = {
    {"libcudatrace", ORIGIN_SYSTEM, ""},
    {"libc.so", ORIGIN_SYSTEM, ""},
    {"ld-linux", ORIGIN_SYSTEM, ""},
    {"libpthread", ORIGIN_SYSTEM, ""},
    {"libdl.so", ORIGIN_SYSTEM, ""},
    {"libstdc++", ORIGIN_SYSTEM, ""},
    {"libc++", ORIGIN_SYSTEM, ""},
    {"libgcc_s", ORIGIN_SYSTEM, ""},
    {"libgomp", ORIGIN_SYSTEM, ""},
    {"libomp", ORIGIN_SYSTEM, ""},
    {"libasan", ORIGIN_SYSTEM, ""},
    {"libtsan", ORIGIN_SYSTEM, ""},
    {"libffi", ORIGIN_SYSTEM, ""},
    {"python", ORIGIN_PYTHON, ""},
    {"libpython", ORIGIN_PYTHON, ""},
    {"libcuda.so", ORIGIN_CUDA, ""},
    {"libcudart", ORIGIN_CUDA, ""},
    {"libcupti", ORIGIN_TOOL, ""},
    {"libToolsInjection", ORIGIN_TOOL, ""},
    {"libInterceptorInjectionTarget", ORIGIN_TOOL, ""},
    {"libsanitizer", ORIGIN_TOOL, ""},
    {"libnvperf", ORIGIN_TOOL, ""},
    {"libcuda-injection", ORIGIN_TOOL, ""},
    {"libcudnn", ORIGIN_LIBRARY, "cuDNN"},
    {"libcufft", ORIGIN_LIBRARY, "cuFFT"},
    {"libcufftw", ORIGIN_LIBRARY, "cuFFT"},
    {"libcufile", ORIGIN_LIBRARY, "cuFile"},
    {"libcusolverMg", ORIGIN_LIBRARY, "cuSOLVER"},
    {"libcusparse", ORIGIN_LIBRARY, "cuSPARSE"},
    {"libcusparseLt", ORIGIN_LIBRARY, "cuSPARSE"},
    {"libcutensor", ORIGIN_LIBRARY, "cuTENSOR"},
    {"libnccl", ORIGIN_LIBRARY, "NCCL"},
    {"libnvinfer", ORIGIN_LIBRARY, "TensorRT"},
    {"libnvjpeg", ORIGIN_LIBRARY, "nvJPEG"},
    {"libnvshmem", ORIGIN_LIBRARY, "NVSHMEM"},
    {"libmpi", ORIGIN_LIBRARY, "MPI"},
    {"libopen-pal", ORIGIN_LIBRARY, "MPI"},
    {"mca", ORIGIN_LIBRARY, "MPI"},
    {"libucm", ORIGIN_LIBRARY, "UCX"},
    {"libuct", ORIGIN_LIBRARY, "UCX"},
    {"libtorch", ORIGIN_FRAMEWORK, "PyTorch"},
    {"libc10", ORIGIN_FRAMEWORK, "PyTorch"},
    {"libtensorflow", ORIGIN_FRAMEWORK, "TensorFlow"},
    {"xla_cuda_plugin", ORIGIN_FRAMEWORK, "XLA"},
    {"libonnxruntime", ORIGIN_FRAMEWORK, "ONNX Runtime"},
};

static const struct known packages[] = {
    {"torch", ORIGIN_FRAMEWORK, "PyTorch"}, {"jax", ORIGIN_FRAMEWORK, "XLA"},
    {"jaxlib", ORIGIN_FRAMEWORK, "XLA"},    {"cupy", ORIGIN_FRAMEWORK, "CuPy"},
    {"triton", ORIGIN_FRAMEWORK, "Triton"}, {"tensorflow", ORIGIN_FRAMEWORK, "TensorFlow"},
};

static struct provenance named(enum origin origin, const char *name, size_t length) {
    struct provenance provenance = {origin, ""};
    snprintf(provenance.name, sizeof provenance.name, "%.*s", (int)length, name);
    return provenance;
}

static bool find_known(const struct known *list, size_t count, const char *name,
                       struct provenance *found) {
    for (const struct known *known = list; known < list + count; known++) {
        if (starts_with(name, known->prefix) && !isalpha((uint8_t)name[strlen(known->prefix)])) {
            *found = named(known->origin, known->name, strlen(known->name));
            return true;
        }
    }
    return false;
}

/* Wherever its cache is, torch.compile names a file c + 51 digits of base 32, in a folder named
 * after the first two of them. */
static bool is_inductors(const char *path) {
    enum { NAME_LENGTH = 52 };
    const char *name = base_name(path);
    return strstr(path, "/torchinductor_") ||
           (name - path >= 3 && name[0] == 'c' && strncmp(name - 3, name + 1, 2) == 0 &&
            strspn(name, "abcdefghijklmnopqrstuvwxyz234567") == NAME_LENGTH &&
            same_text(name + NAME_LENGTH, ".py"));
}

static struct provenance python_folder_provenance(const char *path) {
    const char *folder = strstr(path, "/site-packages/");
    folder = folder ? folder : strstr(path, "/dist-packages/");
    struct provenance found = {ORIGIN_PROGRAM, ""};
    if (folder) {
        const char *package = folder + strlen("/site-packages/");
        if (!find_known(packages, LENGTH(packages), package, &found))
            found = named(ORIGIN_FRAMEWORK, package, strcspn(package, "/."));
    } else if (is_inductors(path)) { /* code that frameworks generate */
        found = (struct provenance){ORIGIN_FRAMEWORK, "PyTorch"};
    } else if (strstr(path, "/.triton/")) {
        found = (struct provenance){ORIGIN_FRAMEWORK, "Triton"};
    } else if (strstr(path, "/lib/python3") || strstr(path, "/lib64/python3")) {
        found.origin = ORIGIN_PYTHON;
    }
    return found;
}

struct provenance module_provenance(const char *path) {
    struct provenance found;
    const char *library = library_of_file(base_name(path));
    if (library)
        return named(ORIGIN_LIBRARY, library, strlen(library));
    return find_known(modules, LENGTH(modules), base_name(path), &found)
               ? found
               : python_folder_provenance(path);
}

struct provenance python_file_provenance(const char *path) {
    bool generated = starts_with(path, "<frozen ") || starts_with(path, "<eval_with_key>");
    return generated ? (struct provenance){ORIGIN_PYTHON, ""} : python_folder_provenance(path);
}

bool is_wrapper_source(const char *path) {
    static const char *const folders[] = {"/include/crt/",     "/include/cccl/", "/include/thrust/",
                                          "/include/cub/",     "/include/cuda/", "/include/c++/",
                                          "include/cudatrace/"};
    static const char *const names[] = {"cuda_runtime.h", "cuda_runtime_api.h", "cuda.h",
                                        "cublas_api.h", "cublasLt.h"};
    for (size_t i = 0; i < LENGTH(folders); i++)
        if (strstr(path, folders[i]))
            return true;
    for (size_t i = 0; i < LENGTH(names); i++)
        if (strcmp(base_name(path), names[i]) == 0)
            return true;
    return ends_with(path, ".cudafe1.stub.c");
}
