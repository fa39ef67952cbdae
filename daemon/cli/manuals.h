/* Documents made from the command and option tables, on standard output. */
#pragma once

void manuals_print_man_page(void);
void manuals_print_bash_completion(void);

/* Every key of the daemon, commented out, with its help and its default. */
void manuals_print_config_file(void);
