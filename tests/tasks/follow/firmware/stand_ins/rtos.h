/* Stands in for FreeRTOS. No task runs by itself: the stand-ins call the body of each loop. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef uint32_t TickType_t;
typedef int BaseType_t;
typedef struct { size_t size; bool full; char item[128]; } *QueueHandle_t;
enum { pdFALSE, pdTRUE };
#define M2T(ms) (ms)
#define T2M(ticks) (ticks)
#define taskENTER_CRITICAL()
#define taskEXIT_CRITICAL()
#define portYIELD_FROM_ISR(woken) (void)(woken)

extern uint32_t milliseconds;
static inline TickType_t xTaskGetTickCount(void) { return milliseconds; }
static inline void vTaskDelay(TickType_t ticks) { (void)ticks; }
static inline void vTaskDelayUntil(TickType_t *last, TickType_t ticks) { *last += ticks; }

static inline QueueHandle_t xQueueCreate(int length, size_t size) {
  QueueHandle_t queue = calloc(length, sizeof *queue);
  queue->size = size;
  return queue;
}
static inline void xQueueOverwrite(QueueHandle_t queue, const void *item) { memcpy(queue->item, item, queue->size), queue->full = true; }
static inline int xQueueReceive(QueueHandle_t queue, void *item, TickType_t wait) {
  if (wait || !queue->full) return pdFALSE;
  memcpy(item, queue->item, queue->size), queue->full = false;
  return pdTRUE;
}

typedef bool *TaskHandle_t; /* whether it has been notified */
static inline void xTaskCreate(void (*run)(void *), const char *name, int stack, void *argument, int priority, TaskHandle_t *task) {
  (void)run, (void)name, (void)stack, (void)argument, (void)priority, *task = calloc(1, sizeof **task);
}
static inline void vTaskNotifyGiveFromISR(TaskHandle_t task, BaseType_t *woken) { *task = true, *woken = pdTRUE; }
static inline void ulTaskNotifyTake(int clear, TickType_t wait) { (void)clear, (void)wait; }
