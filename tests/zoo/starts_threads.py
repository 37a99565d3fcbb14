import threading
import time


def agent(observation):
    for started in range(1, 13):
        threading.Thread(target=time.sleep, args=(20,), daemon=True).start()
        print("started", started)
    raise RuntimeError("nobody stopped me")
