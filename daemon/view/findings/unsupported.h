/* The rule for a runtime whose frames cannot be read. */
#pragma once

#include "view/findings/inquiry.h"

finding_rule find_unsupported_runtimes;
