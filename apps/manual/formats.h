/* Each prints the commands and their options, as the template of its name needs them. */
#ifndef LW_MANUAL_FORMATS_H
#define LW_MANUAL_FORMATS_H

void manual_print_man(void);
void manual_print_bash(void);
void manual_print_fish(void);
void manual_print_zsh(void);

#endif
