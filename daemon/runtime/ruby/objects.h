/* Reads Ruby's strings, symbols and class names. Text comes back for g_free(), or as NULL. */
#pragma once

#include "bpf/runtime/ruby/walker.h"
#include "runtime/common/reader.h"

struct ruby_reader {
    struct reader reader;
    struct ruby_layout layout;
    unsigned version; /* 31 for 3.1 */
    uint64_t names;   /* the address of the variable that has the array of all IDs' names */
    uint64_t shapes;  /* in 3.2, the array of all shapes */
    /* A class's name, and the object that a singleton class belongs to. Up to 3.2 these are the
     * IDs of instance variables, and later offsets. */
    uint64_t class_path;
    uint64_t class_attached;
};

char *ruby_string(const struct ruby_reader *ruby, uint64_t string);

/* An iseq's path is a string, or an array of that and the real path. */
char *ruby_path(const struct ruby_reader *ruby, uint64_t path);

char *ruby_id_name(const struct ruby_reader *ruby, uint64_t id);

/* `Shop#` for the class's methods, and `Shop.` for its singleton's. NULL if it has no name. */
char *ruby_method_prefix(const struct ruby_reader *ruby, uint64_t owner);

/* Sets `shapes`, `class_path` and `class_attached` by looking at the class Object. */
bool ruby_learn_classes(struct ruby_reader *ruby, uint64_t vm, uint64_t object_class);
