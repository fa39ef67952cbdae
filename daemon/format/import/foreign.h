/* Recognises the files of profilers that no parser reads. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* If `head` starts such a file, fails with what it is and how to convert it. */
int foreign_refuse(const char *head, size_t size, struct error *error);
