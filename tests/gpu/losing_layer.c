/* A layer for the OpenCL loader's OPENCL_LAYERS. Once the file that LOSE_DEVICE names is there, launches fail
 * as they do on a GPU that has been lost. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct _cl_icd_dispatch ours;
static const struct _cl_icd_dispatch *next;

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset,
                     const size_t *all, const size_t *threads, cl_uint waits, const cl_event *events,
                     cl_event *event)
{
    const char *sign = getenv("LOSE_DEVICE");
    if (sign && access(sign, F_OK) == 0) {
        return CL_OUT_OF_RESOURCES;
    }
    return next->clEnqueueNDRangeKernel(queue, kernel, axes, offset, all, threads, waits, events, event);
}

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                      size_t *param_value_size_ret)
{
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (param_name != CL_LAYER_API_VERSION || (param_value && param_value_size < sizeof version)) {
        return CL_INVALID_VALUE;
    }
    if (param_value) {
        memcpy(param_value, &version, sizeof version);
    }
    if (param_value_size_ret) {
        *param_value_size_ret = sizeof version;
    }
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint num_entries, const struct _cl_icd_dispatch *target_dispatch,
                   cl_uint *num_entries_ret, const struct _cl_icd_dispatch **layer_dispatch_ret)
{
    (void)num_entries;
    next = target_dispatch;
    ours.clEnqueueNDRangeKernel = launch;
    *num_entries_ret = sizeof ours / sizeof(void *);
    *layer_dispatch_ret = &ours;
    return CL_SUCCESS;
}
