/* What a getter does about a key that is not there. */
#ifndef LW_FORMATS_NEED_H
#define LW_FORMATS_NEED_H

typedef enum lw_need {
    LW_OPTIONAL, /* succeed, and leave the outputs as they are: preset them to the default */
    LW_REQUIRED  /* fail with LW_ERROR_FORMAT */
} lw_need;

#endif
