#include "failures/diagnosis.h"

#include "gpu/cuda_api.h"

void diagnosis_keep_operands(struct failure_state *own, const struct call *call, int status,
                             const struct operands *operands) {
    if (operands->type == OPERANDS_IMAGE)
        diagnosis_note_image(operands->image, status);
    if (own->operands.type != OPERANDS_NONE && own->operands_status == status &&
        operands->type != OPERANDS_FREE && operands->type != OPERANDS_RANGE)
        return;
    own->operands = *operands;
    own->operands_status = status;
    own->given_operands = call->function;
}

void explain(struct diagnosis *diagnosis, const char *format, ...) {
    size_t used = strlen(diagnosis->explanation);
    FORMAT_INTO(diagnosis->explanation + used, EXPLANATION_SIZE - used, format);
}

static void diagnose_from_operands(struct failure *failure, const struct operands *operands) {
    ledger_lock();
    struct diagnosis *diagnosis = failure_begin_diagnosis(failure, false);
    if (diagnosis && operands->type == OPERANDS_LAUNCH) {
        diagnosis->is_launch = true;
        diagnosis->launch = operands->launch;
    } else if (diagnosis) {
        diagnosis->cause = CAUSE_WRONG_DIRECTION;
        explain(diagnosis, "%d is no cudaMemcpyKind.", operands->copy_kind);
    }
    ledger_unlock();
}

/* Other codes, such as that of a missing driver, say nothing against the pointer. */
static bool blames_an_argument(int status) {
    enum { INVALID_HOST_POINTER = 16, INVALID_DEVICE_POINTER = 17 };
    return status == CUDA_ERROR_INVALID_VALUE || status == CUDA_ERROR_INVALID_HANDLE ||
           status == CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED || status == INVALID_HOST_POINTER ||
           status == INVALID_DEVICE_POINTER;
}

void diagnose(const struct failure_state *own, struct failure *failure, int status) {
    const struct operands *operands = &own->operands;
    int type = own->operands_status == status ? operands->type : OPERANDS_NONE;
    if (diagnose_fork(failure, status) ||
        diagnose_architecture(failure, status, type == OPERANDS_IMAGE ? operands->image : NULL) ||
        (type != OPERANDS_NONE && operands->handles.stream &&
         diagnose_context(failure, status, operands->handles)) ||
        (type == OPERANDS_ONE_TIME_ACTION && diagnose_repeat(failure, status, operands->action)) ||
        (type == OPERANDS_RANGE && diagnose_overlap(failure, status, operands->range)))
        return;
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        diagnose_shortage(failure, type == OPERANDS_REQUEST ? &operands->request : NULL);
    else if (type == OPERANDS_LAUNCH || type == OPERANDS_COPY_KIND)
        diagnose_from_operands(failure, operands);
    else if (type == OPERANDS_FREE && blames_an_argument(status))
        diagnose_free(failure, function_symbol(own->given_operands), operands->freed_address);
    else if (type == OPERANDS_TRANSFER && blames_an_argument(status))
        diagnose_transfer(failure, &operands->transfer);
}
