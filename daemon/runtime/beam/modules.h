/* Reads the VM's own tables of modules, functions, lines and atoms. */
#pragma once

#include "bpf/runtime/beam/walker.h"
#include "runtime/common/reader.h"

struct beam_reader {
    struct reader reader;
    struct beam_layout layout;
    pid_t pid;
    bool has_binary_atoms;
    uint64_t atom_table;
    uint64_t module_tables;    /* one for each code index */
    uint64_t header_functions; /* the offset of the list in a module's header */
    /* Of the stack that is being named: see names.c. */
    bool has_innermost;
    uint64_t first_caller_place;
};

struct beam_function {
    uint64_t header; /* of its module */
    uint64_t index;
    uint64_t info; /* its module, name and arity, which its code follows */
};

enum {
    BEAM_INFO_BYTES = 40
};

/* Returns false if the address is in no module. */
bool beam_find_function(const struct beam_reader *beam, uint64_t address,
                        struct beam_function *out);

/* These three return text for g_free(), or NULL. The name is `module:function/arity`. */
char *beam_atom(const struct beam_reader *beam, uint64_t index);
char *beam_function_name(const struct beam_reader *beam, const struct beam_function *function);
char *beam_file(const struct beam_reader *beam, const struct beam_function *function,
                uint32_t location);

/* The number of a file in the high byte, and a line in the rest; or 0. An address before the
 * function's first line gives that. */
uint32_t beam_location(const struct beam_reader *beam, const struct beam_function *function,
                       uint64_t address);

/* Sets `module_tables` and `header_functions`, if the tables are at that address. */
bool beam_try_module_tables(uint64_t address, void *beam);
