"""A CUDA call keeps away from the loader's locks, and still reaches what the loader would choose."""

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
        CUcontext context;
        OK(cudaMalloc(&block, MIB));
        sem_post(&ready);
        sem_wait(&stop);
        OK(cudaDeviceSynchronize());
        OK(cuCtxGetCurrent(&context));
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
    assert (run.report["verdict"], run.calls["cuCtxGetCurrent"]) == ("clean", 1)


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


def test_the_programs_floating_point_state_is_its_own():
    build_main(
        """
        OK(cudaFree(NULL));
        feclearexcept(FE_ALL_EXCEPT);
        feenableexcept(FE_ALL_EXCEPT);
        for (int i = 0; i < 10; i++, usleep(1100))
            OK(cudaSetDevice(0));
        EXPECT(101, cudaSetDevice(9));
        printf("%d", fetestexcept(FE_ALL_EXCEPT));
        """,
        before="#include <fenv.h>\n#include <unistd.h>",
        flags=("-lm",),
    ).trace(options="on_error=print")
