"""The review page in a real browser."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    arguments = ["--headless", "--disable-gpu", "--disable-background-networking"]
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for argument in (*arguments, "--window-size=1400,900", *["--no-sandbox"] * as_root):
        options.add_argument(argument)
    return webdriver.Chrome(options, Service(shutil.which("chromedriver")))


class Page:
    def __init__(self, browser, url):
        self.browser = browser
        browser.get(url)
        self.wait_for("#title", "To review")

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(x => x.textContent)"
        return self.browser.execute_script(script, selector)

    def wait_until(self, condition):
        WebDriverWait(self.browser, 60, 0.01).until(lambda _: condition())

    def wait_for(self, selector, text):
        self.wait_until(lambda: text in self.texts(selector))

    def press(self, *keys, until=None):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()
        if until:
            self.wait_for("#message", until)

    def click(self, selector):
        self.browser.find_element("css selector", selector).click()

    def open_view(self, name):
        self.click(f'nav button[value="{name}"]')

    def pictures_shown(self):
        script = "return [...document.images].filter(picture => picture.naturalWidth).length"
        return self.browser.execute_script(script)
