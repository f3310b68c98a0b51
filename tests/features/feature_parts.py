"""What the tests of explanations, advice and the gate share."""

import textwrap
from pathlib import Path

import harness

SETTING = """
    #include <string.h>
    #include "virtual_clock.h"
    #define TO_DEVICE cudaMemcpyHostToDevice
    #define TO_HOST cudaMemcpyDeviceToHost
    #define TIMES(count) for (int i = 0; i < (count); i++)
    #define IS(word) (strcmp(argv[1], word) == 0)
    KERNEL(step)
    KERNEL(bad)
    KERNEL(after)
    static void *a, *b, *c, *pinned;
    static char host[4 << 20];
    static cudaStream_t first, second;
"""


def program(body, kind="static", before=""):
    """A C program that runs on a virtual clock."""
    flags = ("-rdynamic", f"-I{Path(__file__).parent}")
    return harness.build_main(body, kind, textwrap.dedent(SETTING) + textwrap.dedent(before), flags)


def related(row):
    return [(place["role"], place["site"]["line"]) for place in row["related"]]


def notes(report):
    return "\n".join(note["text"] for note in report["notes"])


def words(text):
    """Text without its line wrapping."""
    return " ".join(text.split())


def sandbox(*, refuses_memory_file=False):
    """C for `int enter_sandbox(void)`, after which process_vm_readv kills the process."""
    return f"""
    #include <errno.h>
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <stddef.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    int enter_sandbox(void) {{
        struct sock_filter rules[] = {{
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pread64, 0, 3),
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[3]) + 4),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 1, {int(not refuses_memory_file)}),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
        return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
               prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){{8, rules}});
    }}
    """
