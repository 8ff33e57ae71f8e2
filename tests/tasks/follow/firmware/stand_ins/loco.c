/* Stands in for the Loco deck, around its driver's own source: the deck's pins, and a DW1000 behind libdw1000's functions.
 * As the real chip, it hears only while its receiver is on, stops after each frame, and interrupts only as it was told to. */
#include "rtos.h"

uint32_t milliseconds;

typedef union { uint8_t raw[5]; uint64_t full; } dwTime_t;
typedef enum { dwSpiSpeedLow, dwSpiSpeedHigh } dwSpiSpeed_t;
enum { SENT, RECEIVED, GARBLED, TIMED_OUT, EVENTS };
typedef struct device { void (*handlers[EVENTS])(struct device *); } dwDevice_t;
typedef struct {
  void (*spiRead)(dwDevice_t *, const void *, size_t, void *, size_t);
  void (*spiWrite)(dwDevice_t *, const void *, size_t, const void *, size_t);
  void (*spiSetSpeed)(dwDevice_t *, dwSpiSpeed_t);
  void (*delayms)(dwDevice_t *, unsigned);
} dwOps_t;

enum { IDLE, RECEIVING, SENDING };
struct { int state; unsigned size; uint8_t bytes[127]; } radio;
static unsigned events, interrupts, received_size;
static uint8_t received[127];
static uint64_t stamp, antenna_delay = 16384;

enum { DW_ERROR_OK };
#define dwInit(device, operations) (void)(operations)
#define dwConfigure(device) DW_ERROR_OK
#define dwSetAntenaDelay(device, delay) antenna_delay = (delay).full
#define dwAttachSentHandler(device, handler) (device)->handlers[SENT] = handler
#define dwAttachReceivedHandler(device, handler) (device)->handlers[RECEIVED] = handler
#define dwAttachReceiveFailedHandler(device, handler) (device)->handlers[GARBLED] = handler
#define dwAttachReceiveTimeoutHandler(device, handler) (device)->handlers[TIMED_OUT] = handler
#define dwSetDefaults(device) interrupts = 1 << SENT | 1 << RECEIVED | 1 << TIMED_OUT
#define dwInterruptOnReceiveFailed(device, on) interrupts |= (on) << GARBLED
#define dwNewConfiguration(...)
#define dwEnableMode(...)
#define dwSetChannel(...)
#define dwSetPreambleCode(...)
#define dwUseSmartPower(...)
#define dwSetReceiverAutoReenable(...)
#define dwSetReceiveWaitTimeout(...)
#define dwCommitConfiguration(...)
#define dwEnableAllLeds(...)
#define dwNewReceive(device) (void)(device), radio.state = IDLE
#define dwStartReceive(device) radio.state = RECEIVING
#define dwNewTransmit(device) radio.state = IDLE
#define dwStartTransmit(device) radio.state = SENDING
#define dwSetData(device, data, n) radio.size = (n), memcpy(radio.bytes, data, (n) + 2)
#define dwGetDataLength(device) received_size
#define dwGetData(device, data, n) memcpy(data, received, n)
#define dwGetTransmitTimestamp(device, time) memcpy((time)->raw, &(uint64_t){stamp + antenna_delay}, 5)
#define dwGetReceiveTimestamp(device, time) (time)->full = (stamp - antenna_delay) % (1ull << 40)
static void dwHandleInterrupt(dwDevice_t *device) {
  for (int event = 0; event < EVENTS; event++)
    if (events >> event & 1) events ^= 1 << event, device->handlers[event](device);
}

enum { SPI_BAUDRATE_2MHZ, SPI_BAUDRATE_21MHZ, DECK_USING_IO_1, DECK_USING_PC10, DECK_USING_PC11, DECK_USING_SPI };
enum { EXTI_Line11, EXTI_Mode_Interrupt, EXTI_Trigger_Rising, ENABLE, LPS_DECK_STACKSIZE, LPS_DECK_TASK_PRI };
typedef struct { int EXTI_Line, EXTI_Mode, EXTI_Trigger, EXTI_LineCmd; } EXTI_InitTypeDef;
typedef void DeckInfo;
typedef struct {
  int vid, pid, usedGpio, usedPeriph, requiredLowInterferenceRadioMode;
  const char *name;
  void (*init)(DeckInfo *);
  bool (*test)(void);
} DeckDriver;
#define DECK_DRIVER(driver) bool fit_deck(void) { return driver.init(NULL), driver.test(); }
#define EXTI_Init(line) (void)(line)
#define digitalRead(pin) (events & interrupts)
#define spiExchange(size, out, in) (void)(out)
#define SYSCFG_EXTILineConfig(...)
#define spiBegin()
#define spiBeginTransaction(speed)
#define spiEndTransaction()
#define pinMode(...)
#define digitalWrite(...)
#define systemWaitStart()

#include "volery_loco.c"

/* Each returns the ms for which the driver's task then sleeps, or -1 if it did not wake. */
int wake(uint32_t ms) { return milliseconds = ms, serve(); }
int end_frame(uint32_t ms, int event, uint64_t timestamp, const uint8_t *bytes, unsigned size) {
  radio.state = IDLE, events |= 1 << event, stamp = timestamp, *task = false;
  memcpy(received, bytes, received_size = size);
  if (events & interrupts) EXTI11_Callback();
  return *task ? wake(ms) : -1;
}
