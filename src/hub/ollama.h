/* Models that Ollama has pulled, found in its store. Nothing there is ever written. */
#ifndef LW_HUB_OLLAMA_H
#define LW_HUB_OLLAMA_H

#include <longwave/observer.h>

/* Whether it begins with "ollama:". */
bool lw_is_ollama_name(const char *text);

/* Gives the GGUF file of ollama:[[HOST/]NAMESPACE/]MODEL[:TAG], to be released with free(). The observer,
 * which may be NULL, is told of what the model has besides, and Longwave leaves out. */
lw_status lw_ollama_find(char **path, const char *name, const lw_observer *observer);

#endif
