/* Loads the collector's BPF programs, attaches none, and prints for each how near it is to the
 * verifier's limits: its name, its deepest chain of calls, the most stack that a chain takes, and
 * the instructions that were verified. The verifier gives only each function's own stack, so the
 * chains are added up here, by the rule of check_max_stack_depth() in Linux 6.1. */
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collect/kernel/programs.h"

enum {
    LOG_BYTES = 1 << 16,
    LOG_STATISTICS = 4,
    MAX_FUNCTIONS = 256,
    FRAME_ALIGNMENT = 32,
    MAX_UNUSED_INSTRUCTIONS = 8, /* of a program that is for other kernels, and returns at once */
};

struct bpf_function {
    bool is_start;
    long own_bytes;
    long calls;       /* in the deepest chain from here */
    long chain_bytes; /* of the largest */
};

/* Returns the instruction that this one calls or passes as a callback, or 0. */
static size_t callee_of(const struct bpf_insn *code, size_t at)
{
    const struct bpf_insn *insn = &code[at];
    bool calls = insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == BPF_PSEUDO_CALL;
    bool passes = insn->code == (BPF_LD | BPF_IMM | BPF_DW) && insn->src_reg == BPF_PSEUDO_FUNC;

    return calls || passes ? at + 1 + insn->imm : 0;
}

/* Extends each chain by one call. `functions` is indexed by the first instruction. */
static void extend_chains(const struct bpf_insn *code, size_t count, struct bpf_function *functions)
{
    struct bpf_function *caller = functions;

    for (size_t at = 0; at < count; at++) {
        const struct bpf_function *callee = &functions[callee_of(code, at)];

        caller = functions[at].is_start ? &functions[at] : caller;
        if (callee == functions)
            continue;
        caller->calls = MAX(caller->calls, 1 + callee->calls);
        caller->chain_bytes = MAX(caller->chain_bytes, caller->own_bytes + callee->chain_bytes);
    }
}

static void print_chains(const struct bpf_program *program, const char *log)
{
    const struct bpf_insn *code = bpf_program__insns(program);
    size_t count = bpf_program__insn_cnt(program);
    g_autofree struct bpf_function *functions = g_new0(struct bpf_function, count);
    char *depths = strstr(log, "stack depth ");
    /* Older kernels write `8+24+0`, and newer ones a line for each function. */
    bool has_lines = strstr(log, "stack depth max");

    g_assert(depths);
    depths += strlen("stack depth");
    for (size_t at = 0; at < count; at++)
        functions[callee_of(code, at)].is_start = true;
    for (size_t at = 0; at < count; at++) {
        if (!functions[at].is_start)
            continue;

        if (has_lines) {
            depths = strstr(depths, " stack ");
            g_assert(depths);
            depths += strlen(" stack");
        }

        long bytes = strtol(depths + 1, &depths, 10);

        bytes = (MAX(bytes, 1) + FRAME_ALIGNMENT - 1) / FRAME_ALIGNMENT * FRAME_ALIGNMENT;
        functions[at] = (struct bpf_function){true, bytes, 1, bytes};
    }
    g_assert(*depths == '\n');
    for (int i = 0; i < MAX_FUNCTIONS; i++)
        extend_chains(code, count, functions);
    printf(" %ld %ld", functions->calls, functions->chain_bytes);
}

/* A function that is switched off drops out of the verifier's list, so chains need all parts on. */
static void report(const struct bpf_program *program, const char *log, bool with_chains)
{
    const char *processed = strstr(log, "processed ");

    g_assert(processed);

    long instructions = strtol(processed + strlen("processed "), NULL, 10);

    fputs(bpf_program__name(program), stdout);
    if (with_chains && instructions > MAX_UNUSED_INSTRUCTIONS)
        print_chains(program, log);
    else if (with_chains)
        printf(" 1 %d", FRAME_ALIGNMENT);
    printf(" %ld\n", instructions);
}

int main(int argc, char **argv)
{
    g_autoptr(GHashTable) logs = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct collector_options options = {.scope_only = true};
    struct programs programs = {0};
    struct bpf_program *program;
    struct error error;

    if ((argc > 1 && collector_parse_disabled(argv[1], &options.disabled, &error) < 0) ||
        programs_open(&programs, &options, &error) < 0)
        g_error("%s", error.message);
    bpf_object__for_each_program(program, programs.bpf->obj)
    {
        char *log = g_malloc0(LOG_BYTES);

        g_hash_table_insert(logs, program, log);
        bpf_program__set_log_level(program, LOG_STATISTICS);
        bpf_program__set_log_buf(program, log, LOG_BYTES);
    }

    int result = programs_load(&programs, &error);

    bpf_object__for_each_program(program, programs.bpf->obj)
    {
        if (result < 0)
            fputs(g_hash_table_lookup(logs, program), stderr);
        else if (bpf_program__autoload(program))
            report(program, g_hash_table_lookup(logs, program), !options.disabled);
    }
    programs_close(&programs);
    return result < 0;
}
