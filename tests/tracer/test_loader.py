"""A CUDA call keeps away from the loader's locks, and still reaches what the loader would."""

import harness
import pytest
from harness import build_library, build_main, one

HEADERS = """
    #include <dlfcn.h>
    #include <link.h>
    #include <pthread.h>
    #include <semaphore.h>
    #include <sys/wait.h>
    #include <unistd.h>
"""
JOINING = """
    #include "standin.h"
    static pthread_t thread;
    static sem_t ready, stop;
    static void *worker(void *block) {
        unsigned flags;
        OK(cudaMalloc(&block, MIB));
        sem_post(&ready);
        sem_wait(&stop);
        OK(cudaDeviceSynchronize());
        OK(cuCtxGetFlags(&flags));
        OK(cudaFree(block));
        return NULL;
    }
    void start(void) {
        sem_init(&ready, 0, 0), sem_init(&stop, 0, 0);
        pthread_create(&thread, NULL, worker, NULL);
        sem_wait(&ready);
    }
    __attribute__((destructor)) static void end(void) {
        sem_post(&stop);
        pthread_join(thread, NULL);
    }
"""


@pytest.mark.parametrize("scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
@pytest.mark.parametrize(("kind", "first"), [("shared", "OK(cudaFree(NULL));"), ("none", "")])
def test_a_destructor_may_join_a_worker_that_makes_its_first_calls(kind, first, scope):
    program = build_main(
        f"""
        {first}
        void *plugin = dlopen(argv[1], RTLD_NOW | {scope});
        ((void (*)(void))dlsym(plugin, "start"))();
        return dlclose(plugin);
        """,
        kind,
        HEADERS,
    )
    run = program.trace(build_library(HEADERS + JOINING).path)
    assert (run.report["verdict"], run.calls["cuCtxGetFlags"]) == ("clean", 1)


def test_a_child_forked_while_the_list_of_objects_is_locked_goes_on():
    program = build_main(
        """
        pthread_t thread;
        int status;
        sem_init(&inside, 0, 0), sem_init(&may_leave, 0, 0);
        pthread_create(&thread, NULL, iterate, NULL);
        sem_wait(&inside);
        if (fork() == 0) {
            CUcontext context;
            CUdeviceptr block;
            EXPECT(1, dlsym(RTLD_DEFAULT, "puts") != NULL);
            OK(dlclose(dlopen(NULL, RTLD_NOW)));
            OK(cuInit(0) || cuCtxCreate(&context, NULL, 0, 0));
            OK(cuMemAlloc(&block, MIB)); // mark leak
            _exit(0);
        }
        wait(&status);
        sem_post(&may_leave);
        return status != 0;
        """,
        "none",
        HEADERS
        + """
        static sem_t inside, may_leave;
        static int stay(struct dl_phdr_info *object, size_t size, void *data) {
            return sem_post(&inside), sem_wait(&may_leave), 1;
        }
        static void *iterate(void *unused) { return dl_iterate_phdr(stay, NULL), NULL; }
        """,
    )
    one(program.trace().report["leaks"], line=program.line("leak"))


def copy_of_cublas(number):
    script = harness.new_folder() / "versions"
    script.write_text("libcublas.so.13 { global: *; };")
    name = f"libcublas-{number}.so.13"
    source = f"int cublasGetVersion_v2(void *handle, int *out) {{ return *out = {number}, 0; }}"
    flags = (f"-Wl,--version-script={script}", f"-Wl,-soname,{name}")
    return build_library(source, "none", flags, output=name).path


@pytest.mark.parametrize(("scope", "answer"), [("RTLD_GLOBAL", "1 1"), ("RTLD_LOCAL", "2 2")])
def test_a_global_copy_comes_before_the_one_that_a_plugin_links(scope, answer):
    own = copy_of_cublas(2)
    plugin = build_library(
        """
        #include <stdio.h>
        int cublasGetVersion_v2(void *, int *), copy;
        __attribute__((constructor)) static void early(void) {
            cublasGetVersion_v2(0, &copy), printf("%d ", copy);
        }
        void work(void) { cublasGetVersion_v2(0, &copy), printf("%d", copy); }
        """,
        "none",
        (own, f"-Wl,-rpath,{own.parent}"),
    )
    program = build_main(
        f"""
        dlopen(argv[1], RTLD_NOW | {scope});
        ((void (*)(void))dlsym(dlopen(argv[2], RTLD_NOW), "work"))();
        """,
        "none",
        HEADERS,
    )
    run = program.trace(copy_of_cublas(1), plugin.path)
    assert (run.stdout, run.calls) == (answer, {"cublasGetVersion": 2})


ASKING = """
    #include <pthread.h>
    #include <stdio.h>
    int cublasGetVersion_v2(void *, int *), copy;
    static void *ask(void *unused) { return cublasGetVersion_v2(0, &copy), NULL; }
    static void ask_on_a_thread(void) {
        pthread_t thread;
        pthread_create(&thread, NULL, ask, NULL), pthread_join(thread, NULL);
        printf("%d", copy);
    }
"""


@pytest.mark.parametrize("when", ["constructor", "destructor"])
def test_a_plugin_may_wait_for_a_thread_that_calls_one_of_two_copies(when):
    own = copy_of_cublas(2)
    plugin = build_library(
        ASKING + f"__attribute__(({when})) static void run(void) {{ ask_on_a_thread(); }}",
        "none",
        (own, f"-Wl,-rpath,{own.parent}"),
    )
    program = build_main(
        "dlopen(argv[1], RTLD_NOW); return dlclose(dlopen(argv[2], RTLD_NOW));", "none", HEADERS
    )
    assert program.trace(copy_of_cublas(1), plugin.path).stdout == "2"


def test_choosing_between_two_copies_keeps_a_pending_dlerror():
    own = copy_of_cublas(2)
    plugin = build_library(
        """
        int cublasGetVersion_v2(void *, int *), copy;
        int ask(void) { return cublasGetVersion_v2(0, &copy), copy; }
        """,
        "none",
        (own, f"-Wl,-rpath,{own.parent}"),
    )
    program = build_main(
        """
        int (*ask)(void) = dlsym(dlopen(argv[2], RTLD_LAZY), "ask");
        dlopen(argv[1], RTLD_NOW);
        dlopen("missing.so", RTLD_NOW);
        printf("%d ", ask());
        printf("%d", dlerror() != NULL);
        """,
        "none",
        HEADERS,
    )
    assert program.trace(copy_of_cublas(1), plugin.path).stdout == "2 1"


NVML = """
    #include <unistd.h>
    struct process { unsigned pid; unsigned long long bytes; };
    int nvmlInit_v2(void) { return 0; }
    int nvmlShutdown(void) { return 0; }
    int nvmlDeviceGetHandleByUUID(void) { return 0; }
    int nvmlDeviceGetComputeRunningProcesses_v3(void *gpu, unsigned *count, struct process *all) {
        return *count = 1, *all = (struct process){getpid(), 600 << 20}, 0;
    }
"""


@pytest.mark.parametrize("loader_is_busy", [False, True])
def test_asking_nvml_neither_clears_dlerror_nor_waits_for_the_loader(loader_is_busy):
    program = build_main(
        """
        void *block, (*pause_tracer)(void) = dlsym(RTLD_DEFAULT, "cudatrace_shim_pause");
        pthread_t thread;
        sem_init(&inside, 0, 0), sem_init(&may_leave, 0, 0);
        atexit(after_cuda);
        OK(cudaFree(NULL));
        if (pause_tracer) /* memory that nothing explains */
            pause_tracer();
        OK(cudaMalloc(&block, 512 * MIB));
        dlopen("missing.so", RTLD_NOW);
        if (argc > 1 && pthread_create(&thread, NULL, load, argv[1]) == 0)
            sem_wait(&inside);
        """,
        before=HEADERS
        + """
        static sem_t inside, may_leave;
        void stay(void) { sem_post(&inside), sem_wait(&may_leave); }
        static void *load(void *path) { return dlopen(path, RTLD_NOW); }
        static void after_cuda(void) { printf("%d", dlerror() != NULL), sem_post(&may_leave); }
        """,
        flags=("-rdynamic",),
    )
    nvml = build_library(NVML, "none", output="libnvidia-ml.so.1").path
    staying = "void stay(void); __attribute__((constructor)) static void run(void) { stay(); }"
    run = program.trace(
        *([build_library(staying, "none").path] if loader_is_busy else []),
        env={"LD_LIBRARY_PATH": f"{nvml.parent}:{harness.STANDIN}"},
    )
    assert run.stdout == "1"
    assert bool(run.report["devices"][0]["balance"]["other_processes_bytes"]) != loader_is_busy


@pytest.mark.parametrize("options", ["on_error=print", "timeline=trace.json"])
def test_the_programs_floating_point_state_is_its_own(options):
    build_main(
        """
        OK(cudaFree(NULL));
        feclearexcept(FE_ALL_EXCEPT);
        feenableexcept(FE_ALL_EXCEPT);
        for (int i = 0; i < 10; i++, usleep(1100))
            OK(cudaSetDevice(0));
        char *block;
        OK(cudaMalloc((void **)&block, 1234567));
        for (int i = 0; i < 100; i++)
            OK(LAUNCH(step, 0) || cudaDeviceSynchronize());
        EXPECT(1, cudaFree(block + 54321));
        EXPECT(101, cudaSetDevice(9));
        printf("%d", fetestexcept(FE_ALL_EXCEPT));
        """,
        before="#include <fenv.h>\n#include <unistd.h>\nKERNEL(step)",
        flags=("-lm",),
    ).trace(options=options)
